/* The guard's part for the recorder's messages. */
#include "guard.h"
#include "guard_state.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/kernel.h"

/* What the recorder tells, as firsthand/policy/guard_messages.py writes it. A text follows, with its NUL.
 */
struct told {
    uint8_t kind, unused[3];
    uint16_t local_port, port;
    uint64_t numbers[2];
    uint8_t address[16];
};

enum { TOLD_NAME = 1, TOLD_ADMIT, TOLD_APPROVE, TOLD_ALIAS, TOLD_INSTALLED };
enum { TOLD_FILE_LABELS = TOLD_INSTALLED + 1, TOLD_AGENT_LABELS, TOLD_GATE };

/* Judges what could not be at connect: the address behind a name, or a name behind an address. */
static size_t admit(struct guard *g, const struct told *told, const char *name)
{
    struct waiting *waiting = g->waiting[told->local_port];
    if (!waiting)
        return 0;
    struct endpoint to = waiting->endpoint;
    bool same_name = !strcmp(to.name, name), alive = evaluator_knows(g->evaluator, waiting->pid);
    struct verdict v = {0};
    to.admitted = true;
    to.part = same_name ? PART_ADDRESS : PART_WHOLE;
    snprintf(to.name, sizeof to.name, "%s", name);
    memcpy(to.address, told->address, 16);
    if (!same_name || waiting->endpoint.part == PART_NAME)
        v = evaluator_connect(g->evaluator, waiting->pid, &to);
    if (v.effect <= EFFECT_NOTIFY)
        evaluator_connected(g->evaluator, waiting->pid, &to);
    if (!alive)
        evaluator_exited(g->evaluator, waiting->pid, -1);
    else if (v.effect == EFFECT_KILL)
        kill(waiting->pid, SIGKILL);
    if (!v.effect)
        return 0;
    return (size_t)snprintf(g->reply, sizeof g->reply, "%d %llu %.200s %s %s", v.effect,
                            (unsigned long long)v.question, v.rule, v.operation, v.target);
}

size_t guard_tell(struct guard *g, const void *message, size_t size, const void **reply)
{
    struct told told;
    const char *text = (const char *)message + sizeof told;
    *reply = g->reply;
    if (size <= sizeof told || ((const char *)message)[size - 1])
        return 0;
    memcpy(&told, message, sizeof told);
    /* After the text comes a file's place. The host's numbers for it mean nothing in gVisor. */
    if (kernel->hides_files_from_host &&
        (told.kind == TOLD_ALIAS || told.kind == TOLD_FILE_LABELS)) {
        const char *place = text + strlen(text) + 1;
        struct stat info;
        if (place >= (const char *)message + size || lstat(place, &info))
            return 0;
        told.numbers[0] = info.st_dev;
        told.numbers[1] = info.st_ino;
    }
    switch (told.kind) {
    case TOLD_NAME: {
        struct stand_in *s = state_resize(NULL, sizeof *s);
        memcpy(s->address, told.address, 16);
        snprintf(s->name, sizeof s->name, "%s", text);
        s->next = g->stand_ins[told.address[15]];
        g->stand_ins[told.address[15]] = s;
        break;
    }
    case TOLD_ADMIT:
        return admit(g, &told, text);
    case TOLD_APPROVE:
        evaluator_approve(g->evaluator, told.numbers[0]);
        break;
    case TOLD_ALIAS:
        evaluator_alias(g->evaluator, (struct identity){told.numbers[0], told.numbers[1]}, text);
        break;
    case TOLD_FILE_LABELS: {
        uint64_t labels;
        memcpy(&labels, told.address, sizeof labels);
        evaluator_seed_file(g->evaluator, (struct identity){told.numbers[0], told.numbers[1]},
                            labels);
        break;
    }
    case TOLD_AGENT_LABELS:
        evaluator_seed_agent(g->evaluator, told.numbers[0]);
        break;
    case TOLD_GATE:
        evaluator_seed_gate(g->evaluator, told.numbers[0]);
        break;
    case TOLD_INSTALLED: {
        int fd = open(text, O_PATH | O_CLOEXEC);
        if (fd >= 0) {
            programs_learn(&g->programs, fd, text, true);
            close(fd);
        }
        break;
    }
    }
    return 0;
}
