/* Records a new program from the kernel's own copy of its facts, before its first instruction, and
 * records its end. No state. */
#pragma once

#include "core/tasks.h"

struct words exec_asked_argv(const struct task *task);
void exec_locate(struct task *task);
void exec_failed(struct task *task, long result);
void exec_done(struct task *task, const char *refused_by);
void record_exit(struct process *process, int status);
