/* Keeps the supervisor and a task on one core while they hand control back and forth.
 *
 * The scheduler wakes a task on an idle core if there is one, and waking a core costs several
 * times as much as the act itself, above all in a virtual machine. A task stays tethered from
 * one notified call to the next, and is let go at any ptrace stop. It never sees the change, since
 * it stops to ask for its cores, to open /proc, to exec and to clone. When several tasks take
 * turns, this would herd them all onto one core, so then they are left to the scheduler.
 *
 * State: the task that is tethered and the thread of ours that is pinned. A listening thread may
 * call cores_defer and cores_are_spread, and is_alone and cores_answered, which take a mutex;
 * the others need the lock alone.
 */
#pragma once

#include "core/tasks.h"

void cores_start(void);
void cores_join(void);
void cores_defer(void);
void cores_spread(bool on); /* while several threads listen */
bool cores_are_spread(void);
int cores_usable(void);
bool is_alone(const struct task *task);
void tether(struct task *task);
int cores_patience_ms(int otherwise);
void cores_answered(struct task *task, bool with_descriptor); /* it may stay tethered */
void untether(struct task *task);
void cores_born(const struct task *child, const struct task *creator);
void cores_forget(const struct task *task);
