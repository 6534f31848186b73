/* The supervisor's loop, which serves stops, notifications and requests until the last task has
 * ended.
 *
 * State: the count of a timer's ticks. The thread that runs this is the one that traces the
 * tasks.
 */
#pragma once

#include "core/base.h"

void supervise(pid_t command_inside);
