/* Acts on files: resolves their paths, and records what came of them. No state. */
#pragma once

#include "core/place.h"
#include "core/tasks.h"

enum {
    FOLLOWING = 1,   /* a link in the last place is followed */
    LOOKING = 2,     /* it is if a slash comes after it */
    EMPTY_IS_FD = 4, /* AT_EMPTY_PATH */
    IN_ROOT = 8,     /* RESOLVE_IN_ROOT */
};

void locate(struct task *task, int folder, int path, unsigned how, struct place *place);
void file_arguments(struct task *task);
bool opens_to_write(uint64_t flags);
void file_finish(struct task *task, long result);
