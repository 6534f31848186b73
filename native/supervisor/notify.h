/* Serves seccomp notifications. We carry a call out ourselves where that is the same as the task
 * doing it; any other call is started again under ptrace, which can tell its result.
 *
 * State: whether a listening thread has left a call to the tracing thread. The first three
 * functions are for any thread, and the others for the one that traces the tasks.
 */
#pragma once

#include <linux/seccomp.h>

#include "supervisor/replies.h"

bool notify_changes_nothing(const struct seccomp_notif *request);
struct task *notify_caller(const struct seccomp_notif *request);
/* Returns what to send once the lock is released, or NULL if the tracing thread must be woken. */
struct reply *notify_begin(struct task *task);

void notify_decide(struct task *task);
void notify_serve_left(void);
