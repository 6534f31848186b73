/* Follows every task with ptrace: births, execs, signals, deaths, and the calls that stop here.
 *
 * State: the command's fate, and the stops that are yet to be served. Only the thread that traces
 * the tasks may call these.
 */
#pragma once

#include "core/tasks.h"

struct task *trace_start(pid_t child, pid_t told);
void trace_kill_all(void);
int trace_command_status(void);
void trace_judge_program(struct task *task);
void trace_await_held(struct task *task);
void trace_decide(struct task *task);
void trace_reap(void);
void trace_serve(pid_t tid, int status);
