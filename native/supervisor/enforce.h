/* Puts acts to the policy's guard (native/policy) and carries out its rulings. Without a policy
 * each function here does nothing.
 *
 * State: the guard (policy/enforcer.h). A judging function returns PASS if the act may go on.
 */
#pragma once

#include "core/act.h"

void enforce_forked(const struct process *parent, const struct process *child);
void enforce_threaded(const struct process *process);
void enforce_exited(const struct process *process, int status);
void enforce_drained(const struct task *task);
enum course enforce_exec(struct task *task, struct words argv);
enum course enforce_execed(struct task *task);
enum course enforce_file(struct task *task);
void enforce_file_took_effect(struct task *task);
void enforce_file_done(struct task *task, long result);
enum course enforce_connect(struct task *task);
void enforce_connected(struct task *task);
