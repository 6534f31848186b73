/* Follows threads and processes through their records, and hands on those of their syscalls.
 *
 * State: the table of tasks (core/tasks.h). It belongs to the collector's loop, which takes records
 * in order; another thread must not touch it.
 */
#pragma once

#include "core/tasks.h"
#include "ebpf/ring.h"

struct task *process_adopt(pid_t host_pid, const struct process *parent);
struct task *thread_of(pid_t tid, pid_t host_pid);
void take_record(const struct record *record, struct reading reading);
void processes_sweep(void);
void processes_end(void);
