/* Holds an exec in the run until the collector has hashed its file.
 *
 * The fanotify group stays here: with it, anyone could hold up every open on the machine, and be
 * given files that they may not read. The collector gets a number and a handle that opens nothing
 * by itself, and sends the number back.
 *
 * State: the group, our end of the collector's socket, and the execs that wait.
 */
#pragma once

#include <poll.h>

#include "core/base.h"

int execs_start(void); /* returns the collector's end */
int execs_group(void); /* -1 if the kernel gives none */
bool execs_mark(int handle);
void execs_watch(struct pollfd waits[2]);
void execs_serve(const struct pollfd waits[2]);
