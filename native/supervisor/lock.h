/* The one lock over all that the supervisor knows: tasks, the guard, and the names of files.
 *
 * The tracing thread has it whenever it is awake. A listening thread takes it for each call. Calls
 * that change nothing share it: they may read the tasks, and write only to their own.
 *
 * State: the lock, and whose call each listening thread is waiting with.
 */
#pragma once

#include "core/base.h"

#define MOST_LISTENERS 16

void lock_take(void);
void lock_take_for_call(int listener, pid_t caller, bool shared);
void lock_release(bool shared);
bool lock_is_awaited_by(pid_t caller);
