/* The allowlist. A syscall that is not named here fails with ENOSYS, as on an older kernel.
 * No state. */
#pragma once

#include <linux/audit.h>

#include "core/base.h"

#define RESTARTS(result) ((result) <= -512 && (result) >= -516) /* the kernel's ERESTART family */
#define WRITING_FLAGS (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT)
#define FICLONE 0x40049409
#define FICLONERANGE 0x4020940d
#define RENAME_EXCHANGE 2
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#ifdef __x86_64__
#define OUR_ARCH AUDIT_ARCH_X86_64
#else
#define OUR_ARCH AUDIT_ARCH_AARCH64
#endif

struct call {
    long number;
    uint64_t args[6];
    bool foreign; /* by the 32-bit or the x32 entry point */
};

/* The order matters: ranges of it stand for the acts on files and on sockets. */
enum kind {
    UNKNOWN, ALLOWED, FORBIDDEN, ABSENT, STATUS, GUARDED, DUPLICATE, EXEC,
    OPEN, TRUNCATE, UNLINK, RENAME, LINK, SYMLINK, MKDIR, MKNOD, CHMOD, MOUNT,
    WRITE, COPY, SOCKET, CONNECT, BIND, LISTEN, SEND,
};

struct syscall {
    const char *name;
    enum kind kind;
};

#define SYSCALLS 512
extern const struct syscall syscalls[SYSCALLS];

enum kind kind_of(const struct call *call);
