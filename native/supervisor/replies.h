/* Answers notified calls, and records them in the order in which they were carried out.
 *
 * To give a task a descriptor, a thread must wait until that task has run, and only then knows the
 * result. It can't keep the lock so long. So each call takes its place in a queue under the lock,
 * is answered without it, and is recorded once all before it have been.
 *
 * State: the queue, under a mutex of its own. Whoever else writes an event, looks at a task's
 * descriptors, or changes the tasks or listeners must have the lock alone and settle first.
 */
#pragma once

#include "core/act.h"

struct reply;

/* Takes over the task's act. With `proceed`, the kernel is to carry the call out. */
struct reply *reply_queue(struct task *task, bool proceed);
void reply_send(struct reply *reply);
void reply_now(uint64_t notification, long result, bool proceed);
void replies_settle(void);
