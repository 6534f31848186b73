/* What the recorder has done in this kernel, which on the host it would do itself.
 * firsthand/isolation/microvm/errands.py is the other end. Only the recorder can ask.
 *
 * State: the socket to the eBPF helper, and the descriptors that it has given us.
 */
#pragma once

#include "core/base.h"

/* Returns the length of the reply, or -1 with errno. A zero byte follows the request. */
ssize_t errands_run(char *request, size_t size, char *reply, size_t room);
