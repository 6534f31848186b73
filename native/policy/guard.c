/* The guard's making, and its part for processes and programs. */
#include "guard.h"
#include "guard_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>

static size_t world_holds(void *guard, int pid, const struct hold **list)
{
    struct guard *g = guard;
    if (g->before_looking)
        g->before_looking();
    return descriptors_held(&g->descriptors, pid, list);
}

static int64_t world_bytes_read(void *guard, int pid)
{
    (void)guard;
    return descriptors_bytes_read(pid);
}

static void world_labelled(void *guard, int pid, uint64_t labels)
{
    struct guard *g = guard;
    g->labelled(g->context, pid, labels);
}

struct guard *guard_new(const void *tables, size_t size,
                        void (*labelled)(void *context, pid_t pid, uint64_t labels), void *context)
{
    uint64_t salt;
    struct timespec now;
    struct guard *g = calloc(1, sizeof *g);
    struct world world = {g, world_holds, world_bytes_read, world_labelled};
    if (!g || getrandom(&salt, sizeof salt, 0) != sizeof salt ||
        !(g->waiting = calloc(65536, sizeof *g->waiting)) ||
        !(g->evaluator = evaluator_new(tables, size, &world, salt))) {
        free(g ? g->waiting : NULL);
        free(g);
        return NULL;
    }
    g->labelled = labelled;
    g->context = context;
    g->descriptors.diag = -1;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that stamps files */
    g->programs.began = now;
    return g;
}

void guard_before_looking(struct guard *g, void (*settle)(void))
{
    g->before_looking = settle;
}

void guard_forked(struct guard *g, pid_t parent, pid_t child)
{
    evaluator_forked(g->evaluator, parent, child);
}

void guard_threaded(pid_t pid)
{
    descriptors_threaded(pid);
}

void guard_exited(struct guard *g, pid_t pid, int status)
{
    programs_forget(&g->programs, pid);
    if (evaluator_knows(g->evaluator, pid))
        evaluator_exited(g->evaluator, pid, WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

bool guard_follows_pipes(const struct guard *g)
{
    return evaluator_has_labels(g->evaluator);
}

void guard_drained(struct guard *g, pid_t pid)
{
    evaluator_drained(g->evaluator, pid);
}

void guard_approve(struct guard *g, uint64_t question)
{
    evaluator_approve(g->evaluator, question);
}

/* Programs */

/* A person who is asked about a command must see its arguments. */
static struct ruling ruling_on(struct guard *g, struct verdict v, const struct program *program)
{
    if (v.effect == EFFECT_ASK && !strcmp(v.operation, "exec")) {
        size_t size = (size_t)snprintf(g->target, sizeof g->target, "%s", v.target);
        const char *at = program->arguments + program->added,
                   *end = program->arguments + program->size;
        for (; at < end && size < sizeof g->target; at += strlen(at) + 1)
            size += (size_t)snprintf(g->target + size, sizeof g->target - size, " %s", at);
        if (size >= sizeof g->target)
            strcpy(g->target + sizeof g->target - 12, " (and more)");
        v.target = g->target;
    }
    return ruling_of(v);
}

struct ruling guard_exec(struct guard *g, pid_t pid, const struct guard_file *file,
                         const char *argv, size_t size)
{
    if (file->fd < 0) /* a search of PATH, which is about to fail */
        return ALLOWED;
    const struct program *program =
        programs_before(&g->programs, pid, file->fd, file->path, file->asked, argv, size);
    struct verdict v = evaluator_exec(g->evaluator, pid, program);
    return v.effect > EFFECT_NOTIFY ? ruling_on(g, v, program) : ALLOWED;
}

struct ruling guard_execed(struct guard *g, pid_t pid)
{
    const struct program *program = programs_after(&g->programs, pid);
    if (!program)
        return (struct ruling){EFFECT_KILL, "unreadable-program", "exec", "", 0};
    struct verdict v = evaluator_inherit(g->evaluator, pid, program);
    if (v.effect <= EFFECT_NOTIFY) {
        evaluator_execed(g->evaluator, pid, program);
        programs_started(&g->programs);
    }
    return ruling_on(g, v, program);
}

size_t guard_names(struct guard *g, pid_t pid, const struct guard_file *file, const char *argv,
                   size_t size, const char *const **names, size_t *proven)
{
    const struct program *program =
        programs_before(&g->programs, pid, file->fd, file->path, file->asked, argv, size);
    g->programs.awaited[pid % 256] = (struct relay){g->programs.relaying * pid, program->files[0]};
    *names = program->names;
    *proven = program->proven;
    return program->count;
}

void guard_started(struct guard *g, pid_t pid)
{
    programs_forget(&g->programs, pid);
    if (g->programs.awaited[pid % 256].pid == pid)
        g->programs.relays[pid % 256] = g->programs.awaited[pid % 256];
}

bool guard_minds_copies(struct guard *g, const char *path)
{
    return evaluator_restricts(g->evaluator, path);
}

void guard_learn(struct guard *g, const struct guard_file *file)
{
    programs_learn(&g->programs, file->fd, file->path, false);
}

struct ruling guard_clause(struct guard *g, uint32_t clause)
{
    return ruling_of(evaluator_clause(g->evaluator, clause));
}
