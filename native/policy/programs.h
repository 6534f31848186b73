/* Every name that an exec goes by: the program, its script, what a loader or an interpreter is told
 * to run, and the originals that any of those are copies of. */
#pragma once

#include <limits.h>
#include <sys/types.h>
#include <time.h>

#include "state.h"

struct original {
    struct original *next;
    uint64_t print;
    struct identity id;
    bool installed; /* found on PATH before the run, rather than read during it */
    char path[];
};

/* `#!/usr/bin/env python3` is two execs of one script, which must count as one. */
struct relay {
    pid_t pid;
    struct identity script;
};

struct programs {
    struct relay relays[256], awaited[256]; /* the latter if only the kernel judges the exec */
    struct original *originals[256];
    struct timespec began;
    /* The exec in hand. */
    pid_t pid;
    struct program program;
    bool relaying;
    const char *likely[MAX_NAMES];
    size_t likely_count, stored;
    char store[MAX_NAMES][PATH_MAX];
    char *argv;
};

/* Remembers a program that the policy names. `fd` may be O_PATH. */
void programs_learn(struct programs *, int fd, const char *path, bool installed);
/* The result lasts until the next call. */
const struct program *programs_before(struct programs *, pid_t pid, int fd, const char *path,
                                      const char *asked, const char *argv, size_t size);
/* NULL if the kernel doesn't show the process. */
const struct program *programs_after(struct programs *, pid_t pid);
/* The exec in hand was allowed. */
void programs_started(struct programs *);
void programs_forget(struct programs *, pid_t pid);
