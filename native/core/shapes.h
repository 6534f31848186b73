/* Where each syscall has its arguments. No state. */
#pragma once

#include "core/syscalls.h"

#define NO (-1) /* for an argument that a syscall does not have */

/* With a folder and no path, it acts on a descriptor. */
struct shape {
    bool known;
    signed char folder, path, other_folder, other_path, flags, mode, text;
};

const struct shape *shape_of(long number);
unsigned path_arguments(const struct call *call);
