/* Captures what sendfile, splice and their kind copy to descriptors 1 and 2.
 *
 * State: none that threads share.
 */
#pragma once

#include "core/act.h"

enum course copy_begin(struct task *task);
void copy_finish(struct task *task, long result);
