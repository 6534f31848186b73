/* Holds a syscall's places to the files that the kernel was seen to reach (programs/witness.h).
 *
 * State: whether the run's filesystems are heeded, constant after reached_start.
 */
#pragma once

#include "core/act.h"
#include "ebpf/ring.h"

void reached_start(void);
void reached_take(const struct task *task, const struct record *record, struct reading reading);
const struct spot *reached_spot(const struct task *task, const struct record *record, int which);
void reached_correct(struct task *task, const struct record *record, const struct spot *walked);
