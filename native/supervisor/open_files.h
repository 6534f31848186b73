/* Tells the recorder which files are open for writing, where the host cannot see that. No state. */
#pragma once

#include "core/base.h"

void open_files_report(int32_t ticket);
