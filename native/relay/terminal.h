/* The command's terminal is gVisor's own, so that a checkpoint holds its modes and its jobs.
 *
 * State: the terminal's master.
 */
#pragma once

#include <sys/ioctl.h>

#include "relay/link.h"

int terminal_open(const struct start *start);
int terminal_master(void);
bool terminal_is_raw(void);
void terminal_resize(const struct winsize *size);
ssize_t terminal_type(const char *keys, size_t length);
