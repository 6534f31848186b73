/* Reads the host's /proc.
 *
 * State: two handles, constant after proc_start.
 */
#pragma once

#include "core/base.h"

void proc_start(void);
int proc_folder(void);
int proc_our_descriptors(void);
int proc_open(pid_t tid, const char *entry, int flags);
struct words read_whole(pid_t pid, const char *entry);
const char *proc_text(pid_t tid, const char *entry);
const char *proc_field(const char *status, const char *name);
pid_t task_status_number(pid_t tid, const char *name);
int pid_depth(pid_t pid);
