/* The collector's requests to native/helper, which alone has the privilege for them.
 *
 * No state. One thread asks at a time.
 */
#pragma once

#include "core/base.h"

bool helper_take(pid_t pid); /* into the run's cgroup */
bool helper_mark(int handle); /* execs from this mount of the run's will wait to be hashed */
bool helper_heed(int handle); /* fsnotify will be told of acts on this mount's filesystem */
uint64_t helper_misses(void);
