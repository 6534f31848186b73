/* Tells the programs of native/lsm what is in a folder that is about to be renamed.
 *
 * State: which threads have a list. It belongs to the collector's loop, which takes records in
 * order; another thread must not touch it.
 */
#pragma once

#include "core/tasks.h"

void listings_make(struct task *task); /* for its call, which waits */
void listings_drop(const struct task *task);
