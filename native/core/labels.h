/* Changes of label wait here, so that they follow the event of the act that caused them.
 *
 * State: the changes that wait. They come from the guard, and go under its lock.
 */
#pragma once

#include "core/base.h"

void labels_changed(void *context, pid_t pid, uint64_t labels);
bool labels_are_unrecorded(void);
void labels_record(void);
