/* Lets a stopped task go on, as far as the next stop that we need.
 *
 * State: whether tasks are kept resting. Only the thread that traces the tasks may call these.
 */
#pragma once

#include "core/act.h"

void trace_resume(struct task *task, int signal);
void resume_or_rest(struct task *task);
void trace_divert(struct task *task);
bool may_be_brief(const struct act *act); /* for any thread */
void trace_briefly(struct task *task);
void trace_rest(bool on);
