/* Serves the few seccomp notifications of a run under the eBPF sensor: the calls that the filter
 * refuses, and those of which a BPF program would learn too little or too late. No state. */
#pragma once

#include "core/tasks.h"

void notice_decide(struct task *task);
void notice_serve(void);
