/* Makes a place of what the BPF programs found out about a path.
 *
 * State: a handle on the first root. It belongs to the collector's loop, which takes records in
 * order; another thread must not touch it.
 */
#pragma once

#include "core/place.h"
#include "core/tasks.h"
#include "ebpf/ring.h"

const struct spot *spot_next(struct reading *reading);
const char *spot_text(const struct spot *spot); /* as it was given */
void spot_link(const struct spot *spot, char text[PATH_MAX + 32]);
void spots_start(pid_t pid);
void find_as(const struct task *task, const char *path, struct place *place);
void spot_place(const struct task *task, const struct spot *spot, struct place *place);
void event_place(const char *key, const struct task *task, const struct spot *spot);
