/* Carries out a notified act on a file in the task's place, on the very folder that we resolved.
 * The kernel never reads the task's arguments, so the record is exact and no race can be won.
 *
 * That is only right where it makes no difference who acts. Anything else returns FOLLOW.
 *
 * State: each thread's umask.
 */
#pragma once

#include "core/act.h"

enum course perform(struct task *task);
enum course perform_to_save_stops(struct task *task);
