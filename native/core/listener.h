/* The seccomp listeners: the command's, and one for each guest, whose filter is its own.
 *
 * State: their descriptors, which only the main loop changes.
 */
#pragma once

#include "core/tasks.h"

int listener_control(unsigned long request, void *argument);
void listener_wake_here(bool on);
bool listener_take(struct task *holder, int fd);
int listener_lend(void);
void listener_take_back(void);
int listener_descriptor(void);
void listener_forget(void);
