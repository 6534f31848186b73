/* Builds the seccomp filter from the table in syscalls.c, and installs it in the command.
 *
 * State: the program, which only the command's process builds, before its exec.
 */
#pragma once

#include "core/syscalls.h"

bool is_change_of_folder(long number);
bool is_notified(const struct call *call);
int filter_install(void);
