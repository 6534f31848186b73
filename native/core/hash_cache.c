#include "core/hash_cache.h"

#include <elf.h>
#include <linux/magic.h>
#include <stddef.h>

#include "core/run.h"
#include "core/sha256.h"
#include "core/spec.h"
#include "core/table.h"

#define MAX_BYTES (4ull << 30) /* the whole run waits while a program is hashed */
#define SLOTS 4096
#define LEAST_BYTES (1 << 20)

struct slot {
    struct identity file;
    int64_t changed_ns, born_ns;
    uint64_t size;
    char hex[72];
    struct identity check;
};

/* Only where a write moves the time of change. On a tmpfs one through a mapping need not, and
 * FUSE says what it likes. A script can be mapped for writing while it runs, and a program not. */
static bool is_worth_keeping(int fd, const struct facts *facts)
{
    struct statfs filesystem;
    char magic[SELFMAG];
    if (!spec->hashes || facts->size < LEAST_BYTES || fstatfs(fd, &filesystem) ||
        pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG))
        return false;
    switch (filesystem.f_type) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
        return true;
    case OVERLAYFS_SUPER_MAGIC: /* a container's root; but the workload's own could be over FUSE */
        return !run_has(RUN_NESTED);
    }
    return false;
}

static int slots(void)
{
    static int file = -1;
    if (file < 0)
        file = open(spec->hashes, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return file;
}

static off_t place_of(const struct facts *facts)
{
    return digest_of(&facts->id, sizeof facts->id).inode % SLOTS * sizeof(struct slot);
}

static struct slot slot_for(const struct facts *facts, const char *hex)
{
    struct slot slot = {facts->id, facts->changed_ns, facts->born_ns, facts->size, "", {0, 0}};
    memcpy(slot.hex, hex, 64);
    slot.check = digest_of(&slot, offsetof(struct slot, check));
    return slot;
}

static bool recall_hash(int fd, const struct facts *facts, char hex[65])
{
    struct slot found;
    if (!is_worth_keeping(fd, facts) ||
        pread(slots(), &found, sizeof found, place_of(facts)) != sizeof found)
        return false;
    struct slot expected = slot_for(facts, found.hex);
    if (memcmp(&found, &expected, sizeof found))
        return false;
    strcpy(hex, found.hex);
    return true;
}

static void retain_hash(int fd, const struct facts *facts, const char hex[65])
{
    struct slot slot = slot_for(facts, hex);
    if (is_worth_keeping(fd, facts))
        (void)!pwrite(slots(), &slot, sizeof slot, place_of(facts));
}

bool hash_file(int fd, char hex[65])
{
    static struct table known;
    struct remembered {
        int64_t changed_ns;
        uint64_t size;
        char hex[65];
    } *entry;
    struct facts facts;
    if (!facts_of(fd, "", &facts) || facts.size > MAX_BYTES)
        return false;
    entry = table_find(&known, facts.id);
    if (entry && entry->changed_ns == facts.changed_ns && entry->size == facts.size)
        return strcpy(hex, entry->hex);
    time_t began = time(NULL);
    bool recalled = recall_hash(fd, &facts, hex);
    if (!recalled && !sha256_of(fd, hex))
        return false;
    /* A file's clock is coarse: one that has just changed could change again with the same time. */
    if (facts.changed_ns / 1000000000 < began - 1) {
        entry = table_add(&known, facts.id, sizeof *entry);
        *entry = (struct remembered){facts.changed_ns, facts.size, ""};
        strcpy(entry->hex, hex);
        if (!recalled)
            retain_hash(fd, &facts, hex);
    }
    return true;
}
