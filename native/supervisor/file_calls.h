/* Begins an act on files: reads its arguments, has it judged, and decides who carries it out. No
 * state. */
#pragma once

#include "core/act.h"

enum course file_begin(struct task *task);
void file_locate_late(struct task *task, long result); /* before the act is recorded */
