/* Sends each trapped syscall to the file for its kind.
 *
 * A syscall reaches us as a ptrace stop (trace.c) or as a seccomp notification (notify.c). Either
 * way it goes through act_begin, and then through act_finish if the kernel is to carry it out and
 * the result matters.
 *
 * State: none of its own.
 */
#pragma once

#include "core/act.h"

void act_record(struct task *task, long result);
enum course act_begin(struct task *task, bool notified);
void act_finish(struct task *task, long result);
