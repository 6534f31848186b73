/* Finds out whose child a new task is, and by which ids it goes.
 *
 * State: the lag between our pids and the run's. Only the thread that traces the tasks may call
 * these.
 */
#pragma once

#include "core/tasks.h"

pid_t find_child(const struct task *creator, uint64_t flags, pid_t told);
pid_t task_adopt(struct task *task, struct task *creator, pid_t told);
