#include "helper/requests.h"

#include "core/passing.h"
#include "helper/brake.h"
#include "helper/caller.h"
#include "helper/cgroups.h"
#include "helper/execs.h"
#include "helper/filesystems.h"
#include "helper/objects.h"

#define MOST_WORDS 64

struct exchange {
    char *words[MOST_WORDS + 1]; /* those after the verb; NULL follows them */
    int given;                   /* a descriptor, or -1 */
    char text[2048];
    struct passed fds; /* closed once they are sent */
};

static int collector = -1;
static bool is_recording;         /* the sensor knows its caller, and is attached */
static bool attached[MOST_PARTS]; /* of the lsm object's programs */

/* Each handler returns what failed, with the reason in errno, or else NULL. */

static long number(const char *word)
{
    char *end;
    long value = strtol(word, &end, 10);
    return *word && !*end && value >= 0 && value <= UINT32_MAX - 1l ? value : -1;
}

static pid_t pid_in(const char *word)
{
    return number(word) > 0 && number(word) <= INT_MAX ? number(word) : -1;
}

static void add_word(struct exchange *exchange, const char *word)
{
    size_t used = strlen(exchange->text);
    snprintf(exchange->text + used, sizeof exchange->text - used, " %s", word);
}

static void hand_over(struct exchange *exchange, int fd)
{
    exchange->fds.fds[exchange->fds.count++] = fd;
}

static const char *load(struct exchange *exchange, struct object *object)
{
    return objects_load(object, exchange->text, sizeof exchange->text) ? NULL : "load the programs";
}

/* With an empty `cgroup` map, as it is now, every program returns at once. */
static const char *load_sensor(struct exchange *exchange, struct object *sensor)
{
    bool has_marks = execs_group() >= 0;
    bool has_tracepoint = program_has_hook(object_program(sensor, "on_notice"));
    object_program(sensor, "on_notice")->wanted = has_marks && has_tracepoint;
    object_program(sensor, "in_fsnotify")->wanted = has_marks && !has_tracepoint;
    const char *failed = load(exchange, sensor);
    if (!failed && !map_set_first(object_map(sensor, "caller"), &caller->uid))
        failed = "name the caller";
    for (size_t i = 0; !failed && i < sensor->program_count; i++) {
        struct program *program = &sensor->programs[i];
        if (program->fd < 0 || program_is_for_cgroup(program) || program_attach(program) >= 0)
            continue;
        if (program->optional)
            program->fd = -1;
        else
            failed = "attach the programs";
    }
    is_recording = !failed;
    return failed;
}

static const char *aim_below(pid_t pid)
{
    struct object *sensor = objects_find("sensor");
    if (!sensor || !is_recording)
        return errno = ENOENT, "find the programs";
    int cgroup = cgroups_make_below(pid);
    if (cgroup < 0)
        return "make a cgroup";
    for (size_t i = 0; i < sensor->program_count; i++) {
        const struct program *program = &sensor->programs[i];
        if (program->fd >= 0 && program_is_for_cgroup(program) &&
            program_attach_cgroup(program, cgroup) < 0)
            return "attach the programs";
    }
    bool named = brake_aim(cgroup) && map_set_first(object_map(sensor, "cgroup"), &cgroup);
    return named ? NULL : "name the cgroup";
}

/* No program, link or other map ever goes to an ordinary user: with a program's descriptor anyone
 * can attach it anywhere. The reply's words are the programs that the kernel took. */
static const char *equip_collector(struct exchange *exchange)
{
    struct object *sensor = objects_find("sensor");
    int pair[2];
    requests_forget_collector();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair))
        return "make a socket";
    collector = pair[0];
    hand_over(exchange, dup(object_map(sensor, "ring")->fd));
    hand_over(exchange, dup(object_map(sensor, "settings")->fd));
    hand_over(exchange, dup(object_map(sensor, "followed")->fd));
    hand_over(exchange, pair[1]);
    hand_over(exchange, execs_start());
    for (size_t i = 0; i < sensor->program_count; i++)
        if (sensor->programs[i].fd >= 0)
            add_word(exchange, sensor->programs[i].name);
    return NULL;
}

/* start: a run. Root may start another with the same programs, which ends the one before. */
static const char *start(struct exchange *exchange)
{
    struct object *sensor = objects_open("sensor");
    if (!sensor && caller->uid)
        return errno = EALREADY, "start a second run";
    cgroups_remove();
    const char *failed = sensor ? load_sensor(exchange, sensor) : NULL;
    if ((failed = failed ?: aim_below(getpid())))
        return failed;
    const struct map *ring = sensor ? object_map(sensor, "ring") : NULL;
    if (ring && !brake_start(ring->fd, ring->shape.max_entries))
        return "watch the ring";
    if (!(failed = equip_collector(exchange)))
        hand_over(exchange, openat(cgroups_current(), ".", O_RDONLY | O_DIRECTORY));
    return failed;
}

/* take PID: into the run's cgroup, from the one above it. */
static const char *take(struct exchange *exchange)
{
    return cgroups_take(pid_in(exchange->words[0])) ? NULL : "move the process";
}

/* enclose PID: the same for the command. If a limit has moved it, the run gets a cgroup there. */
static const char *enclose(struct exchange *exchange)
{
    pid_t pid = pid_in(exchange->words[0]);
    if (!caller_owns_process(pid))
        return errno = EPERM, "move the process";
    if (cgroups_locate(pid) != ELSEWHERE)
        return take(exchange);
    const char *failed = aim_below(pid) ?: take(exchange);
    if (!failed)
        hand_over(exchange, openat(cgroups_current(), ".", O_RDONLY | O_DIRECTORY));
    return failed;
}

/* mark PID, with a handle on one of that process's mounts: holds the run's execs from there. */
static const char *mark(struct exchange *exchange)
{
    if (!caller_owns_mount(pid_in(exchange->words[0]), exchange->given))
        return errno = EPERM, "watch the mount";
    return execs_mark(exchange->given) ? NULL : "watch the mount";
}

/* heed PID, with the same: has acts on that mount's filesystem shown to the programs. */
static const char *heed(struct exchange *exchange)
{
    if (!caller_owns_mount(pid_in(exchange->words[0]), exchange->given))
        return errno = EPERM, "watch the filesystem";
    return filesystems_heed(exchange->given) ? NULL : "watch the filesystem";
}

/* misses: how often the kernel has skipped a program. */
static const char *misses(struct exchange *exchange)
{
    snprintf(exchange->text, sizeof exchange->text, " %lu", objects_misses());
    return NULL;
}

/* for UID GID: from now on the caller is that user. */
static const char *act_for(struct exchange *exchange)
{
    long uid = number(exchange->words[0]), gid = number(exchange->words[1]);
    if (uid < 0 || gid < 0 || objects_find("sensor"))
        return errno = EINVAL, "change the user";
    caller_become(uid, gid);
    return NULL;
}

/* watch RING_BYTES, with a cgroup's folder: records what is there, and steers nothing. */
static const char *watch(struct exchange *exchange)
{
    struct object *sensor = objects_open("sensor");
    if (!sensor)
        return errno = EALREADY, "start a second run";
    object_map(sensor, "ring")->shape.max_entries = number(exchange->words[0]);
    for (size_t i = 0; i < sensor->program_count; i++)
        sensor->programs[i].wanted = !program_is_for_cgroup(&sensor->programs[i]);
    const char *failed = load_sensor(exchange, sensor);
    if (!failed && !map_set_first(object_map(sensor, "cgroup"), &exchange->given))
        failed = "name the cgroup";
    return failed ?: equip_collector(exchange);
}

/* load OBJECT [PROGRAM | MAP=ENTRIES]...: with no program named, all of them. */
static const char *load_more(struct exchange *exchange)
{
    const char *name = exchange->words[0];
    bool allowed = strcmp(name, "sensor") && (!caller->uid || objects_find("sensor"));
    struct object *object = allowed ? objects_open(name) : NULL;
    if (!object)
        return errno = ENOENT, "find the programs";
    bool chosen = false;
    for (char **word = exchange->words + 1; *word; word++) {
        char *entries = *word, *part = strsep(&entries, "=");
        struct program *program = entries ? NULL : object_program(object, part);
        struct map *map = entries ? object_map(object, part) : NULL;
        if (!program && !map)
            return errno = ENOENT, "find the programs";
        for (size_t i = 0; program && !chosen && i < object->program_count; i++)
            object->programs[i].wanted = false;
        if (program)
            chosen = program->wanted = true;
        else
            map->shape.max_entries = number(entries);
    }
    return load(exchange, object);
}

static struct program *program_in(const struct exchange *exchange)
{
    struct object *object = objects_find(exchange->words[0]);
    errno = ENOENT;
    return object ? object_program(object, exchange->words[1]) : NULL;
}

/* enforce: attaches the lsm object's programs, but those that are only called. */
static const char *enforce(struct exchange *exchange)
{
    (void)exchange;
    struct object *lsm = objects_find("lsm");
    if (!lsm)
        return errno = ENOENT, "find the programs";
    for (size_t i = 0; i < lsm->program_count; i++) {
        const struct program *program = &lsm->programs[i];
        if (program->fd >= 0 && !attached[i] && strcmp(program->section, "syscall") &&
            !(attached[i] = program_attach(program) >= 0))
            return "attach the programs";
    }
    return NULL;
}

/* get OBJECT NAME: a map or a program. The reply's word is the size of a map's values. */
static const char *get(struct exchange *exchange)
{
    static const char *const FOR_RULES[] = {".bss", "notes", "stand_ins", "told", "relayed",
                                            "listed"};
    bool allowed = !caller->uid;
    for (size_t i = 0; i < COUNT(FOR_RULES); i++)
        allowed |= !strcmp(exchange->words[0], "lsm") && !strcmp(exchange->words[1], FOR_RULES[i]);
    struct object *object = objects_find(exchange->words[0]);
    const struct map *map = object ? object_map(object, exchange->words[1]) : NULL;
    const struct program *program = program_in(exchange);
    int fd = !allowed ? -1 : map ? map->fd : program ? program->fd : -1;
    if (fd < 0)
        return errno = allowed ? ENOENT : EPERM, "hand that over";
    hand_over(exchange, dup(fd));
    snprintf(exchange->text, sizeof exchange->text, " %u %u", map ? map->shape.value_size : 0,
             map ? map->shape.max_entries : 0);
    return NULL;
}

/* probe OBJECT PROGRAM PID OFFSET, with the file that has the code. */
static const char *probe(struct exchange *exchange)
{
    const struct program *program = program_in(exchange);
    pid_t pid = pid_in(exchange->words[2]);
    bool done = program && pid > 0 &&
                program_attach_uprobe(program, exchange->given, number(exchange->words[3]), pid) >= 0;
    return done ? NULL : "attach the probe";
}

static const struct verb {
    const char *name;
    size_t words; /* at least */
    enum { ANYONE, BY_ROOT, FOR_ROOT } who;
    const char *(*handle)(struct exchange *exchange);
} VERBS[] = {
    {"start", 0, ANYONE, start},     {"enclose", 1, ANYONE, enclose},
    {"take", 1, ANYONE, take},       {"mark", 1, ANYONE, mark},
    {"heed", 1, ANYONE, heed},       {"misses", 0, ANYONE, misses},

    {"load", 1, BY_ROOT, load_more}, {"enforce", 0, BY_ROOT, enforce},
    {"get", 2, BY_ROOT, get},

    {"for", 2, FOR_ROOT, act_for},   {"watch", 1, FOR_ROOT, watch},
    {"probe", 4, FOR_ROOT, probe},
};

static const char *handle(char *request, struct exchange *exchange)
{
    const char *name = strsep(&request, " ");
    size_t count = 0;
    while (request && count < MOST_WORDS)
        exchange->words[count++] = strsep(&request, " ");
    for (const struct verb *verb = VERBS; verb < VERBS + COUNT(VERBS); verb++) {
        if (strcmp(verb->name, name) || count < verb->words || request)
            continue;
        if ((verb->who >= BY_ROOT && !caller->by_root) || (verb->who == FOR_ROOT && caller->uid))
            return errno = EPERM, "do that for an ordinary user";
        return verb->handle(exchange);
    }
    return errno = EINVAL, "understand the request";
}

void requests_refuse(int socket, const char *failed)
{
    char reply[128];
    int size = snprintf(reply, sizeof reply, "%d %s", errno ?: EIO, failed);
    send(socket, reply, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool requests_serve(int socket)
{
    char request[2048] = "", reply[4096];
    struct passed given;
    if (passed_receive(socket, request, sizeof request - 1, &given) <= 0)
        return false;
    struct exchange exchange = {.given = given.count ? given.fds[0] : -1};
    const char *failed = handle(request, &exchange);
    int size = failed ? sprintf(reply, "%d %s\n%s", errno ?: EIO, failed, exchange.text)
                      : sprintf(reply, "0%s", exchange.text);
    if (failed)
        passed_close(&exchange.fds);
    bool sent = passed_send(socket, reply, size, &exchange.fds);
    passed_close(&exchange.fds);
    passed_close(&given);
    return sent;
}

int requests_of_collector(void)
{
    return collector;
}

void requests_forget_collector(void)
{
    close(collector);
    collector = -1;
}
