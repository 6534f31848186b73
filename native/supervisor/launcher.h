/* Process 1 of the sandbox, and the command's process up to its exec. Neither is trusted with a
 * decision, and the launcher is neither traced nor filtered.
 *
 * The link to the supervisor carries one int a message. The kernel adds each sender's pid.
 *   launcher: hello     child: its pid     supervisor, on release and with the child traced: go
 *   child: its listener's descriptor, or -1     supervisor: go     child, if exec fails: errno
 *
 * State: none. These are processes of their own, of one thread each.
 */
#pragma once

#include "core/base.h"

_Noreturn void launcher_main(int link, int spec_fd, int self_fd);
