/* What the guard is told of a file, and what it answers. No state. */
#pragma once

#include <stdint.h>

#include "effect.h"

/* The strings last until the next call. */
struct ruling {
    enum effect effect;
    const char *rule, *operation, *target;
    uint64_t question; /* for EFFECT_ASK: names this very act; never 0, and below 2^53 */
};

struct guard_file {
    const char
        *path; /* resolved. For a file that is not there yet: its folder, resolved, and name */
    const char *asked; /* as the program spelt it, joined to its working folder; or NULL */
    int fd;            /* the sensor's own, O_PATH will do; -1 if there is no such file yet */
};
