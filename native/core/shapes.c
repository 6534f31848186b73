#include "core/shapes.h"

#define SHAPE(name, ...) [SYS_##name] = {true, __VA_ARGS__}

static const struct shape shapes[SYSCALLS] = {
    SHAPE(openat, 0, 1, NO, NO, 2, 3, NO),      SHAPE(openat2, 0, 1, NO, NO, NO, NO, NO),
    SHAPE(truncate, NO, 0, NO, NO, NO, NO, NO), SHAPE(ftruncate, 0, NO, NO, NO, NO, NO, NO),
    SHAPE(unlinkat, 0, 1, NO, NO, 2, NO, NO),   SHAPE(renameat, 0, 1, 2, 3, NO, NO, NO),
    SHAPE(renameat2, 0, 1, 2, 3, 4, NO, NO),    SHAPE(linkat, 2, 3, 0, 1, 4, NO, NO),
    SHAPE(symlinkat, 1, 2, NO, NO, NO, NO, 0),  SHAPE(mkdirat, 0, 1, NO, NO, NO, 2, NO),
    SHAPE(mknodat, 0, 1, NO, NO, NO, 2, NO),    SHAPE(fchmod, 0, NO, NO, NO, NO, 1, NO),
    SHAPE(fchmodat, 0, 1, NO, NO, NO, 2, NO),   SHAPE(fchmodat2, 0, 1, NO, NO, 3, 2, NO),
    SHAPE(mount, NO, 1, NO, NO, 3, NO, 0),      SHAPE(move_mount, 2, 3, 0, 1, 4, NO, NO),
    SHAPE(pivot_root, NO, 1, NO, 0, NO, NO, NO), SHAPE(umount2, NO, 0, NO, NO, NO, NO, NO),
#ifdef __x86_64__
    SHAPE(open, NO, 0, NO, NO, 1, 2, NO),       SHAPE(creat, NO, 0, NO, NO, NO, 1, NO),
    SHAPE(unlink, NO, 0, NO, NO, NO, NO, NO),   SHAPE(rmdir, NO, 0, NO, NO, NO, NO, NO),
    SHAPE(rename, NO, 0, NO, 1, NO, NO, NO),    SHAPE(link, NO, 1, NO, 0, NO, NO, NO),
    SHAPE(symlink, NO, 1, NO, NO, NO, NO, 0),   SHAPE(mkdir, NO, 0, NO, NO, NO, 1, NO),
    SHAPE(mknod, NO, 0, NO, NO, NO, 1, NO),     SHAPE(chmod, NO, 0, NO, NO, NO, 1, NO),
#endif
};

const struct shape *shape_of(long number)
{
    return &shapes[number];
}

/* A bit for each argument that is a path, for `--syscalls all`. */
unsigned path_arguments(const struct call *call)
{
    if (kind_of(call) == UNKNOWN)
        return 0;
    const struct shape *shape = &shapes[call->number];
    if (shape->known)
        return (1u << (shape->path + 1) | 1u << (shape->other_path + 1) |
                1u << (shape->text + 1)) >> 1;
    switch (call->number) {
#ifdef __x86_64__
    case SYS_stat: case SYS_lstat: case SYS_access: case SYS_readlink: case SYS_chown:
    case SYS_lchown: case SYS_utime: case SYS_utimes:
#endif
    case SYS_chdir: case SYS_chroot: case SYS_statfs: case SYS_execve: case SYS_listxattr:
    case SYS_llistxattr: case SYS_memfd_create:
        return 1;
    case SYS_newfstatat: case SYS_statx: case SYS_faccessat: case SYS_faccessat2:
    case SYS_readlinkat: case SYS_fchownat: case SYS_utimensat: case SYS_execveat:
    case SYS_inotify_add_watch:
        return 2;
    case SYS_getxattr: case SYS_lgetxattr: case SYS_setxattr: case SYS_lsetxattr:
    case SYS_removexattr: case SYS_lremovexattr:
        return 3;
    }
    return 0;
}
