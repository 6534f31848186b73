/* Keeps the run from Unix sockets that were bound outside it.
 *
 * No task is held here, so one could change an address or a link after it was judged. The collector
 * therefore makes the call itself, with the task's socket, to a handle on the file that it judged.
 * The BPF programs refuse such a call from the task.
 *
 * State: the sockets that were bound here. It belongs to the collector's loop, which takes records
 * in order; another thread must not touch it.
 */
#pragma once

#include "core/act.h"
#include "ebpf/programs/records.h"

void name_abstract(const struct endpoint *endpoint, struct place *place);
void unix_bound(const struct endpoint *endpoint, const struct spot *spot);
enum course unix_begin(struct task *task);
