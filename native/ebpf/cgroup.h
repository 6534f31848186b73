/* The run's cgroup, by which its processes are recorded and ended.
 *
 * State: a handle on the launcher, constant after cgroup_start.
 */
#pragma once

#include "core/base.h"

pid_t collector_fork(void);
void collector_move(const char *cgroup);
void cgroup_start(void);
void collector_kill(void);
void cgroup_empty(void (*meanwhile)(void));
