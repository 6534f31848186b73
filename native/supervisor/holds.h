/* Holds the other tasks while one acts, so that what was judged is what the kernel acts on.
 *
 * State: whether a hold was taken. Only the thread that traces the tasks may call these. A hold
 * relies on no other call being served meanwhile, which that thread's lock sees to.
 */
#pragma once

#include "core/tasks.h"

void hold_await(struct task *task);
void act_hold(struct task *task);
bool holds_were_taken(void);
