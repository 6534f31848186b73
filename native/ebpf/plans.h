/* Tells the BPF programs what to read of each syscall, from the supervisor's tables. No state. */
#pragma once

#include "core/base.h"
#include "ebpf/programs/records.h"

void plans_fill(struct settings *settings);
