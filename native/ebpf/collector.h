/* The collector's loop, for a run that it starts and for processes that it only watches.
 *
 * The collector is the supervisor's program in a second mode, in which it traces nobody. It makes
 * events of what ebpf/programs has recorded. docs/internals/ebpf.md explains the mechanism.
 *
 * No state.
 */
#pragma once

#include "core/tasks.h"

void collector_prepare(void);
void collector_release(void);
struct task *collector_follow(pid_t child);
void collector_serve(int link, void (*request)(void), int *status, int *exec_errno);
_Noreturn void collector_watch(void (*request)(void));
