/* Starts the sandbox's wrapper, and talks to the launcher inside it.
 *
 * State: our end of the link, constant after wrapper_start.
 */
#pragma once

#include "core/base.h"

void wrapper_start(int spec_fd);
int wrapper_hear(pid_t *sender);
void wrapper_say_go(void);
int wrapper_link(void);
