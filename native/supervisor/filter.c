#include "supervisor/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/kernel.h"
#include "core/output.h"
#include "core/shapes.h"
#include "core/spec.h"

static struct sock_filter program[1024];
static unsigned short length;

static void op(uint16_t code, uint32_t k, uint8_t yes, uint8_t no)
{
    program[length++] = (struct sock_filter){code, yes, no, k};
}

static void load(uint32_t offset)
{
    op(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

/* The low half: the kernel ignores the rest of an int. */
static void load_argument(int index)
{
    load(offsetof(struct seccomp_data, args) + 8 * index);
}

static void give(uint32_t action)
{
    op(BPF_RET | BPF_K, action, 0, 0);
}

static void give_if(uint16_t test, uint32_t k, uint32_t action)
{
    op(BPF_JMP | test | BPF_K, k, 0, 1);
    give(action);
}

static void allow_unless(uint16_t test, uint32_t k)
{
    op(BPF_JMP | test | BPF_K, k, 1, 0);
    give(SECCOMP_RET_ALLOW);
}

static void give_if_output(int index, uint32_t action)
{
    if (spec->lite)
        return;
    load_argument(index);
    give_if(BPF_JEQ, 1, action);
    give_if(BPF_JEQ, 2, action);
}

/* Which argument holds the flags of an open, if a register has them. */
static int open_flags_at(long number)
{
#ifdef SYS_open
    if (number == SYS_open)
        return 1;
#endif
    return number == SYS_openat ? 2 : NO;
}

bool is_change_of_folder(long number)
{
    return !spec->lite && !spec->all_syscalls && (number == SYS_chdir || number == SYS_fchdir);
}

/* The calls that we can often carry out ourselves, or need no result of. A notification is far
 * cheaper than two ptrace stops. */
bool is_notified(const struct call *call)
{
    enum kind kind = kind_of(call);
    long number = call->number;
    if (kind == EXEC) /* with rules, the others are held for it */
        return number == SYS_execve && spec->policy < 0;
    if (is_change_of_folder(number))
        return true;
    if (spec->lite && (kind == WRITE || kind == DUPLICATE))
        return false;
    if (spec->lite && open_flags_at(number) != NO)
        return call->args[open_flags_at(number)] & WRITING_FLAGS;
    if (kind == WRITE)
        return (number == SYS_write || number == SYS_writev) && is_output(call->args[0]);
    if (number == SYS_fcntl)
        return (int)call->args[1] == F_DUPFD || (int)call->args[1] == F_DUPFD_CLOEXEC;
    return kind == DUPLICATE ||
           (kind >= OPEN && kind <= CHMOD && kind != MKNOD && kind != TRUNCATE);
}

/* Ends in a return on every path. */
static void judge(long number, uint32_t trap)
{
    if (spec->policy >= 0 && !spec->collects &&
        (number == SYS_splice || number == SYS_tee || number == SYS_vmsplice)) {
        give(trap);
        return;
    }
    if (spec->lite && open_flags_at(number) != NO) {
        load_argument(open_flags_at(number));
        allow_unless(BPF_JSET, WRITING_FLAGS);
    }
    switch (number) {
    case SYS_clone3: /* its flags are in memory; the C libraries then use clone */
        give(SECCOMP_RET_ERRNO | ENOSYS);
        return;
    case SYS_clone:
        load_argument(0);
        give_if(BPF_JSET, CLONE_UNTRACED, trap);
        break;
    case SYS_seccomp: /* a listener's answer outranks a tracer's */
        load_argument(1);
        give_if(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, trap);
        break;
    case SYS_ioctl:
        load_argument(1);
        give_if(BPF_JEQ, TIOCSTI, trap);
        give_if(BPF_JEQ, TIOCLINUX, trap);
        op(BPF_JMP | BPF_JEQ | BPF_K, FICLONE, 2, 0);
        allow_unless(BPF_JEQ, FICLONERANGE);
        give_if_output(0, trap);
        break;
    case SYS_mmap:
        load_argument(3);
        allow_unless(BPF_JSET, MAP_SHARED);
        give_if_output(4, trap);
        break;
    case SYS_fcntl:
        load_argument(1);
        op(BPF_JMP | BPF_JEQ | BPF_K, F_DUPFD, 2, 0);
        allow_unless(BPF_JEQ, F_DUPFD_CLOEXEC);
        give_if_output(0, trap);
        break;
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        give_if_output(0, trap);
        give_if_output(1, trap);
        break;
    case SYS_socket:
    case SYS_socketpair:
        load_argument(0);
        give_if(BPF_JEQ, AF_VSOCK, trap);
        allow_unless(BPF_JEQ, AF_UNIX);
        load_argument(1);
        op(BPF_ALU | BPF_AND | BPF_K, 0xf, 0, 0);
        give_if(BPF_JEQ, SOCK_DGRAM, trap);
        give_if(BPF_JEQ, SOCK_RAW, trap); /* another name for it */
        break;
    case SYS_sendto:
        give_if_output(0, trap);
        load_argument(5);
        give_if(BPF_JGT, 0, trap);
        break;
    case SYS_splice:
    case SYS_copy_file_range:
        give_if_output(2, trap);
        break;
    case SYS_tee:
        give_if_output(1, trap);
        break;
    default:
        if (syscalls[number].kind != WRITE && number != SYS_sendfile && number != SYS_dup) {
            give(trap);
            return;
        }
        give_if_output(0, trap);
    }
    give(SECCOMP_RET_ALLOW);
}

/* No security hook sees what these move between pipes. */
static bool hides_labels(long number)
{
    return spec->relayed >= 0 &&
           (number == SYS_splice || number == SYS_tee || number == SYS_vmsplice);
}

/* Under the eBPF sensor nobody is traced, so debuggers can be let be, and few calls need to stop. */
static bool is_left_to_ebpf(long number)
{
    enum kind kind = syscalls[number].kind;
    if (hides_labels(number))
        return false;
    switch (number) {
    case SYS_clone: case SYS_mmap: case SYS_socketpair:
        return true;
    case SYS_ptrace: case SYS_process_vm_readv: case SYS_process_vm_writev:
        return spec->debuggers;
    case SYS_add_key: case SYS_keyctl: case SYS_request_key: /* runc needs them */
        return kernel->is_own_machine;
    case SYS_execve: case SYS_fsopen:
        return spec->policy < 0;
    }
    if (kind == RENAME) /* no hook can list a folder */
        return spec->listed < 0;
    if (kind == CONNECT || kind == SEND) /* they stop for the sake of Unix sockets */
        return !*spec->wrapper || kernel->is_own_machine;
    return kind == ALLOWED || kind == STATUS || kind == DUPLICATE || kind == BIND ||
           kind == LISTEN || (kind >= OPEN && kind <= WRITE);
}

static void build_for_ebpf(void)
{
    const uint32_t trap = SECCOMP_RET_USER_NOTIF;
    length = 0;
    load(offsetof(struct seccomp_data, arch));
    op(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 1, 0);
    give(trap);
    load(offsetof(struct seccomp_data, nr));
    for (long number = 0; number < SYSCALLS; number++) {
        bool left = is_left_to_ebpf(number), unknown = syscalls[number].kind == UNKNOWN;
        if (number + 1 < SYSCALLS && ((left && is_left_to_ebpf(number + 1)) ||
                                      (unknown && syscalls[number + 1].kind == UNKNOWN)))
            continue;
        unsigned short test = length;
        op(BPF_JMP | BPF_JGT | BPF_K, number, 0, 0);
        if (number == SYS_socket || number == SYS_sendto) {
            load_argument(number == SYS_socket ? 0 : 5);
            if (number == SYS_socket)
                give_if(BPF_JEQ, AF_VSOCK, trap);
            else if (!left)
                give_if(BPF_JGT, 0, trap);
            give(SECCOMP_RET_ALLOW);
        } else if (hides_labels(number)) {
            give(SECCOMP_RET_ERRNO | EINVAL);
        } else if (left) {
            give(SECCOMP_RET_ALLOW);
        } else {
            judge(number, trap);
        }
        program[test].jt = length - test - 1;
    }
    give(trap);
}

static void build(bool notifying)
{
    length = 0;
    load(offsetof(struct seccomp_data, arch));
    op(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 1, 0);
    give(SECCOMP_RET_TRACE);
    load(offsetof(struct seccomp_data, nr));
    if (spec->all_syscalls) {
        give(SECCOMP_RET_TRACE);
        return;
    }
    if (notifying) {
        /* A lock lasts until the last copy of its descriptor is closed, and ours may not be yet. */
        give_if(BPF_JEQ, SYS_flock, SECCOMP_RET_TRACE);
        op(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 6);
        load_argument(1);
        give_if(BPF_JEQ, F_OFD_SETLK, SECCOMP_RET_TRACE);
        give_if(BPF_JEQ, F_OFD_SETLKW, SECCOMP_RET_TRACE);
        load(offsetof(struct seccomp_data, nr));
        /* The task may be tethered. */
        give_if(BPF_JEQ, SYS_sched_getaffinity, SECCOMP_RET_TRACE);
        give_if(BPF_JEQ, SYS_sched_setaffinity, SECCOMP_RET_TRACE);
    }
    if (is_change_of_folder(SYS_chdir)) {
        give_if(BPF_JEQ, SYS_chdir, notifying ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_TRACE);
        give_if(BPF_JEQ, SYS_fchdir, notifying ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_TRACE);
    }
    /* Each test takes the numbers up to its own, in rising order. */
    for (long number = 0; number < SYSCALLS; number++) {
        enum kind kind = syscalls[number].kind;
        bool plain = kind == ALLOWED || kind == UNKNOWN;
        if (plain && number + 1 < SYSCALLS && syscalls[number + 1].kind == kind)
            continue;
        uint64_t second = number == SYS_fcntl ? F_DUPFD : O_WRONLY; /* of a call that stops */
        unsigned short test = length;
        op(BPF_JMP | BPF_JGT | BPF_K, number, 0, 0);
        if (plain)
            give(kind == ALLOWED ? SECCOMP_RET_ALLOW : SECCOMP_RET_TRACE);
        else if (notifying && is_notified(&(struct call){number, {1, second, O_WRONLY}, false}))
            judge(number, SECCOMP_RET_USER_NOTIF);
        else
            judge(number, SECCOMP_RET_TRACE);
        program[test].jt = length - test - 1;
    }
    give(SECCOMP_RET_TRACE);
}

static int install(unsigned flags)
{
    /* Without SPEC_ALLOW, kernels before 5.16 slow every filtered program down. */
    struct sock_fprog filter = {length, program};
    int result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                         flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
    if (result < 0 && errno == EINVAL)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    return result;
}

/* Returns the listener's descriptor, -1 if all goes by ptrace, or -2 on failure. */
int filter_install(void)
{
    if (spec->collects) {
        build_for_ebpf();
        int listener =
            install(SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
        return listener < 0 ? -2 : listener;
    }
#ifdef __x86_64__ /* arm64 rewinds an interrupted call before its tracer sees it; see trace.c */
    if (!spec->ptrace_only && !spec->all_syscalls && !kernel->lacks_notifications) {
        /* Since Linux 5.19 a signal can't abort a call that we have begun to carry out. */
        build(true);
        int listener =
            install(SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
        if (listener >= 0)
            return listener;
    }
#endif
    build(false);
    return install(0) ? -2 : -1;
}
