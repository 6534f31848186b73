#include "core/names.h"

#include <linux/openat2.h>
#include <sys/sysmacros.h>

#include "core/proc.h"
#include "core/run.h"

/* A line of mountinfo: `root` within the filesystem is seen at `point`. */
struct mount {
    uint64_t id, device;
    char *root, *point;
};

struct mounts {
    struct mount *list;
    size_t count;
    char *text;
};

static struct mounts of_run, of_host; /* the standard streams may be on one of the host's */
static int run_root = -1;

static char *unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; out++)
        if (*at == '\\' && strnlen(at, 4) == 4) {
            *out = (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7);
            at += 4;
        } else {
            *out = *at++;
        }
    *out = 0;
    return strcmp(text, "/") ? text : "";
}

static struct mounts read_mounts(pid_t pid)
{
    struct mounts mounts = {.text = read_whole(pid, "mountinfo").bytes};
    for (char *rest = mounts.text, *line; (line = strsep(&rest, "\n"));) {
        char *fields[5];
        unsigned high, low;
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || sscanf(fields[2], "%u:%u", &high, &low) != 2)
            continue;
        mounts.list = reallocate(mounts.list, (mounts.count + 1) * sizeof *mounts.list);
        mounts.list[mounts.count++] = (struct mount){atoll(fields[0]), makedev(high, low),
                                                     unescape(fields[3]), unescape(fields[4])};
    }
    return mounts;
}

void names_start(void)
{
    run_root = task_open(&(struct task){.tid = run->launcher}, "root", O_PATH);
    of_run = read_mounts(run->launcher);
    of_host = read_mounts(getpid());
}

/* By its name too, since a folder that is mounted twice shows its mount points in one place only. */
bool may_be_mount_point(const struct place *place)
{
    for (size_t i = 0; !place->error && i < of_run.count; i++) {
        const char *slash = strrchr(of_run.list[i].point, '/');
        if (slash && !strcmp(slash + 1, place->name))
            return true;
    }
    return place->facts.mount_root;
}

static const struct mount *by_id(const struct mounts *mounts, uint64_t id)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->list[i].id == id)
            return &mounts->list[i];
    return NULL;
}

static const char *below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length
                                                                                    : NULL;
}

/* Whether in the run `path`, or its folder, is this very file. */
static bool leads_to(char *path, bool folder, struct identity id)
{
    char *slash = strrchr(path, '/');
    struct facts facts;
    if (folder && slash)
        *slash = 0;
    int fd = open_plainly(run_root, *path ? path : "/", O_PATH | O_NOFOLLOW, 0, RESOLVE_IN_ROOT);
    if (folder && slash)
        *slash = '/';
    bool same = facts_of(fd, "", &facts) && same_file(facts.id, id);
    close(fd);
    return same;
}

/* False if the file may be one of the run's, and yet its name there was not found. */
static bool translate(const struct mount *mount, struct place *place, struct identity id)
{
    static _Thread_local char within[2 * NAME_BYTES], path[NAME_BYTES];
    const char *rest = below(place->path, mount->point);
    bool private = true;
    snprintf(within, sizeof within, "%s%s", mount->root, rest ?: "");
    for (const struct mount *it = of_run.list; it < of_run.list + of_run.count; it++) {
        if (it->device != mount->device)
            continue;
        private = false;
        const char *tail = rest ? below(within, it->root) : NULL;
        if (tail && snprintf(path, sizeof path, "%s%s", it->point, tail) < PATH_MAX &&
            leads_to(path, place->error, id))
            return strcpy(place->path, *path ? path : "/");
    }
    return private;
}

void name_for_run(const struct task *task, struct place *place)
{
    struct facts facts = place->facts;
    if (!run_has(RUN_NESTED) || place->folder < 0 || place->unresolved || *place->path != '/' ||
        (place->error && !facts_of(place->folder, "", &facts)) || !facts.links)
        return;
    if (by_id(&of_run, facts.mount) || by_id(&of_host, facts.mount) ||
        leads_to(place->path, place->error, facts.id))
        return;
    struct mounts mounts = read_mounts(task->tid);
    const struct mount *mount = by_id(&mounts, facts.mount);
    if (!facts.mount) { /* gVisor does not tell: any will do through which the file is found */
        for (size_t i = 0; !mount && i < mounts.count; i++)
            if (mounts.list[i].device == facts.id.device &&
                translate(&mounts.list[i], place, facts.id))
                mount = &mounts.list[i];
    } else if (mount) {
        place->unresolved = !translate(mount, place, facts.id);
    }
    if (!mount) { /* detached, or outside the task's root */
        for (size_t i = 0; i < of_run.count; i++)
            place->unresolved |= of_run.list[i].device == facts.id.device;
    }
    free(mounts.list);
    free(mounts.text);
}

void each_mount_of_run(void (*visit)(int root, const char *point, uint64_t id))
{
    for (size_t i = 0; i < of_run.count; i++)
        visit(run_root, of_run.list[i].point, of_run.list[i].id);
}

/* Whether a mount that was made later lies over this path. */
static bool is_covered(const struct mount *mount, const char *path)
{
    for (const struct mount *it = mount + 1; it < of_run.list + of_run.count; it++)
        if (below(path, it->point) && below(it->point, mount->point))
            return true;
    return false;
}

/* As name_for_run, from a file's name within its filesystem, when the file may be gone. */
void name_from_within(const char *within, struct place *place)
{
    static _Thread_local char path[NAME_BYTES], found[NAME_BYTES];
    bool private = true;
    if (by_id(&of_host, place->facts.mount))
        return;
    run_mark(RUN_NESTED);
    *found = 0;
    for (const struct mount *it = of_run.list; it < of_run.list + of_run.count; it++) {
        if (it->device != place->facts.id.device)
            continue;
        private = false;
        const char *tail = below(strcmp(within, "/") ? within : "", it->root);
        if (!tail || snprintf(path, sizeof path, "%s%s", it->point, tail) >= PATH_MAX ||
            is_covered(it, path))
            continue;
        if (!strcmp(*path ? path : "/", place->path))
            return;
        if (!*found)
            strcpy(found, *path ? path : "/");
    }
    if (*found)
        strcpy(place->path, found);
    else
        place->unresolved = !private;
}
