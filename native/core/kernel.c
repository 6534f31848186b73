#include "core/kernel.h"

static const struct kernel GVISOR = {
    .lacks_openat2 = true,
    .lacks_pidfd_getfd = true,
    .lacks_sock_diag = true,
    .lacks_notifications = true,
    .lacks_syscall_info = true,
    .lacks_nspid = true,
    .links_memfds = true,
    .renumbers_proc_root = true,
    .hides_pending_signals = true,
    .hides_files_from_host = true,
    .forgets_signals_in_stops = true,
    .fails_interrupted_connects = true,
    .stops_twice_on_entry = true,
    .stops_are_slow = true,
    .schedules_in_userspace = true,
    .exposes_process_1 = true,
    .resizes_silently = true,
    .ends_with_recorder = true,
    .has_trace_points = true,
    .mark_of_32_bit = 0x86000000,
};

static const struct kernel MICROVM = {
    .hides_files_from_host = true,
    .ends_with_recorder = true,
    .is_own_machine = true,
};

static struct kernel chosen;
const struct kernel *const kernel = &chosen;

void kernel_choose(bool gvisor, bool microvm)
{
    if (gvisor)
        chosen = GVISOR;
    if (microvm)
        chosen = MICROVM;
}
