/* Loads the kernel's modules from the initramfs, which has only those that we chose. No state. */
#pragma once

#include "core/base.h"

bool modules_load(const char *name); /* or an alias, with all that it needs */
