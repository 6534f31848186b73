/* Resolves a task's path as the kernel would for that task, from outside its namespaces.
 * No state. */
#pragma once

#include "core/place.h"
#include "core/tasks.h"

void place_of_fd(struct task *task, int fd, struct place *place);
void place_find(struct task *task, int dirfd, const char *path, bool follow, bool in_root,
                struct place *place);
