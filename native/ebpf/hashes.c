#include "ebpf/hashes.h"

#include <linux/openat2.h>
#include <sys/statvfs.h>

#include "core/events.h"
#include "core/hash_cache.h"
#include "core/names.h"
#include "core/passing.h"
#include "core/spec.h"
#include "core/table.h"
#include "ebpf/helper_link.h"
#include "ebpf/spots.h"

#define MOST_KEPT 100000

/* By inode and time of change. A stat and the kernel's inode can differ on the device. */
static struct table hashed;
struct hash {
    uint64_t size;
    char hex[65];
};

static bool all_marked;

static void mark(int root, const char *point, uint64_t id)
{
    int handle = open_plainly(root, *point ? point : "/", O_PATH, 0, RESOLVE_IN_ROOT);
    struct facts facts;
    struct statfs filesystem;
    /* The id makes sure that the mount is the sandbox's own, which no other process uses. */
    if (facts_of(handle, "", &facts) && facts.mount == id && !fstatfs(handle, &filesystem) &&
        !(filesystem.f_flags & (ST_RDONLY | ST_NOEXEC)) &&
        (S_ISDIR(facts.mode) || S_ISREG(facts.mode)))
        all_marked &= helper_mark(handle);
    close(handle);
}

/* False if some execs will not wait, as on a kernel without fanotify's permission events. */
bool hashes_start(void)
{
    all_marked = true;
    each_mount_of_run(mark);
    return all_marked;
}

static bool is_same(const struct facts *facts, const struct spot *spot)
{
    return S_ISREG(facts->mode) && facts->id.inode == spot->inode &&
           facts->changed_ns == spot->changed_ns && facts->size == spot->size;
}

static struct hash *keep(const struct facts *facts, const char *hex)
{
    static struct identity kept[MOST_KEPT];
    static size_t count;
    struct identity key = {facts->changed_ns, facts->id.inode}, *slot = &kept[count % MOST_KEPT];
    if (!table_find(&hashed, key)) {
        if (count++ >= MOST_KEPT)
            table_remove(&hashed, *slot);
        *slot = key;
    }
    struct hash *hash = table_add(&hashed, key, sizeof *hash);
    hash->size = facts->size;
    strcpy(hash->hex, hex);
    return hash;
}

void hash_ahead(int fd)
{
    struct facts facts;
    char hex[65];
    if (facts_of(fd, "", &facts) && S_ISREG(facts.mode) && hash_file(fd, hex))
        keep(&facts, hex);
}

/* Hashes the file of an exec that the helper holds. False if the helper has gone. */
bool hashes_serve(void)
{
    int ticket;
    struct passed handle;
    if (passed_receive(spec->execs, &ticket, sizeof ticket, &handle) != sizeof ticket)
        return false;
    if (handle.count) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle.fds[0]);
        int fd = open(path, O_RDONLY | O_NONBLOCK);
        hash_ahead(fd);
        close(fd);
    }
    passed_close(&handle);
    send(spec->execs, &ticket, sizeof ticket, MSG_NOSIGNAL);
    return true;
}

/* Only if the file is, before and after, as it was when it was run. */
static bool hash_late(const struct place *place, const struct spot *spot, char hex[65])
{
    struct facts facts = place->facts;
    if (!is_same(&facts, spot))
        return false;
    int fd = reopen(place, O_RDONLY | O_NONBLOCK);
    bool same = facts_of(fd, "", &facts) && is_same(&facts, spot) && hash_file(fd, hex) &&
                facts_of(fd, "", &facts) && is_same(&facts, spot);
    close(fd);
    /* A file's clock is coarse: one that has just changed could change again with the same time. */
    if (same && facts.changed_ns / 1000000000 < time(NULL) - 1)
        keep(&facts, hex);
    return same;
}

bool hash_spot(const struct task *task, const struct spot *spot, const char *path, char hex[65])
{
    static struct place place;
    struct spot found = *spot;
    bool reached = S_ISREG(spot->mode);
    const struct hash *hash = table_find(&hashed, (struct identity){spot->changed_ns, spot->inode});
    if (reached && hash && hash->size == spot->size)
        return strcpy(hex, hash->hex);
    find_as(task, path, &place);
    if (!reached) { /* a script behind a long link: all that is known is its name */
        found.inode = place.facts.id.inode;
        found.size = place.facts.size;
        found.changed_ns = place.facts.changed_ns < events_time() ? place.facts.changed_ns : 0;
    }
    bool done = hash_late(&place, &found, hex);
    place_close(&place);
    if (!done) {
        place_of_handle(task_open(task, "exe", O_PATH), &place);
        done = hash_late(&place, &found, hex);
        place_close(&place);
    }
    if (!done)
        *hex = 0;
    return done;
}
