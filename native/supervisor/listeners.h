/* Decides which threads receive notifications, and runs those that do nothing else.
 *
 * While calls and ptrace stops alternate, the tracing thread serves both, which saves a handover.
 * Otherwise there is a listening thread for each task that is calling: at most one for each core
 * that we may use, and MOST_LISTENERS in all. Spare ones sleep elsewhere, since the kernel wakes
 * every thread that waits on a listener for every call.
 *
 * State: the threads and the latest callers, under a mutex of their own. Only the tracing thread
 * calls these, and with the lock.
 */
#pragma once

#include "core/base.h"

int listeners_bell(void); /* readable when they need the tracing thread; -1 before the first */
void listeners_heard(void);
void listeners_serve_one(void);
void listeners_count_stop(void);
/* Before each wait, with its length or -1. Returns the listener that it should wait on, or -1. */
int listeners_arrange(int patience_ms);
