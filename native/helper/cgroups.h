/* The run's cgroup. It is root's, has no controller, and lies right below the cgroup that its
 * processes came from, so it lifts no limit. The caller may only kill what is in it.
 *
 * State: the cgroups that were made, of which the last is the run's.
 */
#pragma once

#include "core/base.h"

enum whereabouts { INSIDE, ABOVE, ELSEWHERE };

int cgroups_make_below(pid_t pid); /* returns its folder, or -1 */
int cgroups_current(void);
enum whereabouts cgroups_locate(pid_t pid);
bool cgroups_take(pid_t pid);
void cgroups_remove(void); /* and kills what is in them */
