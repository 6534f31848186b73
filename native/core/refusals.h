/* Refuses the syscalls that are off the allowlist, under either sensor. No state. */
#pragma once

#include "core/act.h"

enum course refuse_if_forbidden(struct task *task);
