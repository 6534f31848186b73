/* Holds a copy from an empty pipe until there is something to see in it, or a signal to take.
 *
 * State: the set of pipes. It goes under the lock of the tasks, and one thread serves it.
 */
#pragma once

#include "core/tasks.h"

void waits_for_input(struct task *task, int fd);
void waits_forget(struct task *task);
int waits_descriptor(void);
int waits_patience_ms(int otherwise);
void waits_serve(void (*decide)(struct task *task));
