/* Acts on sockets: steers TCP to the gateway, and keeps the run from Unix sockets bound outside.
 *
 * State: the sockets that were bound here, and whether any is for Unix datagrams. A second thread
 * needs one lock for both.
 */
#pragma once

#include "core/act.h"

enum course socket_begin(struct task *task);
void socket_finish(struct task *task, long result);
long socket_restart_connect(struct task *task, long result);
