/* Makes events of the record of a syscall.
 *
 * State: the one act. It belongs to the collector's loop, which takes records in order; another
 * thread must not touch it.
 */
#pragma once

#include "core/act.h"
#include "ebpf/ring.h"

struct act *act_for(struct task *task);
void record_call(const struct task *task, const long *result);
void take_call(struct task *task, const struct record *record, struct reading reading);
