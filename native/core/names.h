/* Gives a file the name that it has in the run, when a nested sandbox has mounted it elsewhere.
 * Otherwise a bind mount would hide from readers, and from rules, which file was meant.
 *
 * State: the mounts of the run and of the host, constant after names_start.
 */
#pragma once

#include "core/place.h"
#include "core/tasks.h"

void names_start(void);
bool may_be_mount_point(const struct place *place);
void name_for_run(const struct task *task, struct place *place);
void each_mount_of_run(void (*visit)(int root, const char *point, uint64_t id));
void name_from_within(const char *within, struct place *place);
