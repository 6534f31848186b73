/* The command's seccomp listener.
 *
 * State: its descriptor, constant from before the command runs until listener_forget. Any number
 * of threads can receive from it.
 */
#pragma once

#include "core/tasks.h"

int listener_control(unsigned long request, void *argument);
void listener_wake_here(bool on);
void listener_take(struct task *command, int fd);
int listener_descriptor(void);
void listener_forget(void);
