#include "core/facts.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/sysmacros.h>

#include "core/kernel.h"
#include "core/lookup.h"
#include "core/proc.h"

bool same_file(struct identity a, struct identity b)
{
    return a.device == b.device && a.inode == b.inode;
}

bool facts_of(int folder, const char *name, struct facts *facts)
{
    struct statx x = {0}; /* gVisor fills in less of it than Linux does */
    if (statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
              STATX_BASIC_STATS | STATX_BTIME | 0x1000 /* STATX_MNT_ID */, &x)) {
        *facts = (struct facts){0};
        return false;
    }
    uint64_t mount; /* the field after stx_dev_minor, which older headers don't name */
    memcpy(&mount, (char *)&x + 0x90, sizeof mount);
    *facts = (struct facts){
        .id = {makedev(x.stx_dev_major, x.stx_dev_minor), x.stx_ino},
        .mount = mount,
        .size = x.stx_size,
        .special = makedev(x.stx_rdev_major, x.stx_rdev_minor),
        .changed_ns = x.stx_ctime.tv_sec * 1000000000ll + x.stx_ctime.tv_nsec,
        .born_ns = x.stx_btime.tv_sec * 1000000000ll + x.stx_btime.tv_nsec,
        .mode = x.stx_mode,
        .links = x.stx_nlink,
        .mount_root = x.stx_attributes & 0x2000 /* STATX_ATTR_MOUNT_ROOT */,
    };
    return true;
}

/* The kernel names a file from the root of the mount namespace that it was reached in. */
bool name_of(int fd, char *into, size_t size)
{
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    ssize_t length = readlinkat(proc_our_descriptors(), number, into, size - 1);
    if (length >= PATH_MAX) /* gVisor cuts such a name short, where Linux fails */
        length = -1;
    into[length > 0 ? length : 0] = 0;
    return length > 0;
}

int open_plainly(int folder, const char *name, uint64_t flags, uint64_t mode, uint64_t resolve)
{
    if (kernel->lacks_openat2) /* we then open nothing in a task's place */
        return lookup_in_root(folder, name, flags, false);
    struct open_how how = {flags, mode, resolve | RESOLVE_NO_SYMLINKS};
    return syscall(SYS_openat2, folder, name, &how, sizeof how);
}

/* What /proc, /sys and their kind give depends on who opens them. */
bool ordinary_filesystem(const struct statfs *filesystem)
{
    switch (filesystem->f_type) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case DEVPTS_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case NSFS_MAGIC:
        return false;
    }
    return true;
}

/* /dev/null, zero, full, random and urandom. */
bool harmless_device(const struct facts *facts)
{
    return S_ISCHR(facts->mode) && major(facts->special) == 1 && minor(facts->special) < 10 &&
           0x3a8 >> minor(facts->special) & 1;
}
