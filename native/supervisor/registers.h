/* All that differs between processors when a stopped task's syscall is read or changed.
 * No state. */
#pragma once

#include "core/syscalls.h"

bool registers_call(pid_t tid, struct call *call, long *result);
void registers_return(pid_t tid, long result);
void registers_skip(pid_t tid, long result);
void registers_argument(pid_t tid, int index, uint64_t value);
uint64_t registers_stack(pid_t tid);
void registers_replace(pid_t tid, const struct call *call);
void registers_repeat(pid_t tid, const struct call *call);
