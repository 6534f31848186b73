/* The collector's part in a policy that the kernel enforces (native/lsm): it finds the names of
 * each program before its exec, and makes events of verdicts and labels. It judges nothing.
 *
 * State: the labels that are yet to be told. It belongs to the collector's loop, which takes
 * records in order; another thread must not touch it.
 */
#pragma once

#include "core/place.h"
#include "core/tasks.h"
#include "ebpf/ring.h"

void verdicts_note_exec(struct task *task, struct place *place);
void verdicts_note_read(const struct task *task, const char *path);
bool verdicts_may_relay(const struct task *task);
bool verdicts_before(struct task *task, const struct record *record, struct reading reading);
void verdicts_after(const struct task *task);
