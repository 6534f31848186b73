/* Serves seccomp notifications. We carry a call out ourselves where that is the same as the task
 * doing it; any other call is started again under ptrace, which can tell its result.
 *
 * State: none of its own. Diverting a call needs the thread that traces the task.
 */
#pragma once

#include "core/tasks.h"

void notify_decide(struct task *task);
void notify_serve(void);
