/* Serves the calls that write or copy to descriptors 1 and 2.
 *
 * State: none that threads share.
 */
#pragma once

#include "core/act.h"

enum course output_begin(struct task *task);
void output_finish(struct task *task, long result);
