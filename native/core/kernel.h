/* How the kernel that we run on differs from Linux, for which every trait is 0. Other files ask
 * for the trait that they work around, and never for the name of the kernel.
 *
 * State: `kernel`, constant once the spec has been read.
 */
#pragma once

#include "core/base.h"

struct kernel {
    bool lacks_openat2;
    bool lacks_pidfd_getfd;          /* of a descriptor we get only an O_PATH handle */
    bool lacks_sock_diag;
    bool lacks_notifications;        /* seccomp's, so that all goes by ptrace */
    bool lacks_syscall_info;         /* PTRACE_GET_SYSCALL_INFO */
    bool lacks_nspid;                /* and a clone's event has the creator's name for the child */
    bool links_memfds;               /* it counts a link for a file that never had a name */
    bool renumbers_proc_root;        /* the root of /proc is not inode 1 */
    bool hides_pending_signals;      /* /proc/PID/status does not show them */
    bool hides_files_from_host;      /* both their numbers, and which are open */
    bool forgets_signals_in_stops;   /* until the task is next interrupted */
    bool fails_interrupted_connects; /* with EINTR, where Linux restarts them */
    bool stops_twice_on_entry;       /* for seccomp, and then for PTRACE_SYSCALL */
    bool stops_are_slow;             /* and so are our own syscalls */
    bool schedules_in_userspace;     /* nothing is won by sharing a core */
    bool exposes_process_1;          /* to signals from inside, and through /proc/1 */
    bool resizes_silently;           /* a terminal's new size sends no SIGWINCH */
    bool ends_with_recorder;         /* as a whole, so that we need no lifeline */
    bool has_trace_points;           /* the recorder compares them with our events */
    bool is_own_machine;             /* a microVM's: see core/machine.h. No socket in it is outside */
    uint32_t mark_of_32_bit;         /* on the number of a call by int 0x80 */
};
extern const struct kernel *const kernel;

void kernel_choose(bool gvisor, bool microvm);
