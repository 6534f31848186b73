#include "ebpf/spots.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>

#include "core/events.h"
#include "core/names.h"
#include "core/paths.h"
#include "core/run.h"

const struct spot *spot_next(struct reading *reading)
{
    static const struct spot missing = {.marks = NAMELESS | STOPPED_SHORT};
    const struct spot *spot = (const struct spot *)reading->at;
    if (reading->at + sizeof *spot > reading->end)
        return &missing;
    reading->at += (sizeof *spot + spot->name + spot->within + spot->rest + 7) & ~7u;
    return spot;
}

static char *copy(char *into, const struct spot *spot, size_t from, size_t length)
{
    *(char *)mempcpy(into, (const char *)(spot + 1) + from, length) = 0;
    return into;
}

const char *spot_text(const struct spot *spot)
{
    static char text[PATH_MAX + 1];
    return copy(text, spot, spot->name + spot->within, spot->rest);
}

/* As a link in /proc/PID/fd would spell it. */
void spot_link(const struct spot *spot, char text[PATH_MAX + 32])
{
    if (spot->marks & PSEUDO && (spot->magic == PIPEFS_MAGIC || spot->magic == SOCKFS_MAGIC))
        sprintf(text, "%s:[%lu]", spot->magic == PIPEFS_MAGIC ? "pipe" : "socket", spot->inode);
    else if (spot->marks & PSEUDO && spot->magic == ANON_INODE_FS_MAGIC && spot->name)
        copy(stpcpy(text, "anon_inode:"), spot, 1, spot->name - 1);
    else
        copy(text, spot, 0, spot->name);
}

static struct task first = {.pidfd = -1, .root = -1};

/* Records are read after the act, maybe after the last process has ended. A handle on their
 * namespace keeps its mounts in place until then. */
void spots_start(pid_t pid)
{
    first.tid = pid;
    task_open(&first, "ns/mnt", O_RDONLY);
    task_root(&first);
}

/* Looks up an absolute path as things stand now. What is watched may have several roots. */
void find_as(const struct task *task, const char *path, struct place *place)
{
    struct task viewer = {.tid = task->process->host_pid, .pidfd = -1, .root = -1};
    if (run->launcher || task_root(&viewer) < 0)
        viewer = first;
    viewer.root_epoch = tasks_status_epoch();
    viewer.process = task->process;
    viewer.run_tid = task->run_tid;
    place_find(&viewer, AT_FDCWD, path, true, false, place);
    if (viewer.root != first.root)
        close(viewer.root);
}

/* The walk met a link that it could not read. The last part is left alone, unless it is that link. */
static void finish_walk(const struct task *task, const struct spot *spot, struct place *place)
{
    static char path[NAME_BYTES + 2];
    static struct place found;
    const char *rest = spot_text(spot), *last = strrchr(rest, '/');
    size_t length = last ? (size_t)(last - rest) : strlen(rest);
    snprintf(path, sizeof path, "%s/%.*s", place->path, (int)length, rest);
    find_as(task, path, &found);
    place_close(&found);
    if (found.unresolved || strlen(found.path) > PATH_MAX)
        return path_append(place->path, rest);
    strcpy(place->path, found.path);
    path_append(place->path, rest + length);
}

void spot_place(const struct task *task, const struct spot *spot, struct place *place)
{
    place->folder = place->handle = -1;
    place->indirect = false;
    place->unresolved = spot->marks & NAMELESS;
    place->facts = (struct facts){
        .id = {makedev(spot->device >> 20, spot->device & 0xfffff), spot->inode},
        .mount = spot->mount,
        .mode = spot->mode,
    };
    if (place->unresolved) {
        strcpy(place->path, spot_text(spot));
        return;
    }
    spot_link(spot, place->path);
    if (spot->within) {
        char within[PATH_MAX + 1];
        name_from_within(copy(within, spot, spot->name, spot->within), place);
    }
    if (spot->marks & STOPPED_SHORT)
        finish_walk(task, spot, place);
    else if (spot->rest)
        path_append(place->path, spot_text(spot));
}

void event_place(const char *key, const struct task *task, const struct spot *spot)
{
    static struct place place;
    spot_place(task, spot, &place);
    event_text(key, place.path);
}
