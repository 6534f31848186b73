/* What the guard's files share. A sensor needs only guard.h. */
#pragma once

#include "descriptors.h"
#include "evaluator.h"
#include "programs.h"
#include "rulings.h"

struct stand_in {
    struct stand_in *next;
    uint8_t address[16];
    char name[256];
};

/* A connection that the gateway has yet to ask about. */
struct waiting {
    pid_t pid;
    struct endpoint endpoint;
};

struct guard {
    struct evaluator *evaluator;
    void (*labelled)(void *context, pid_t pid, uint64_t labels);
    void *context;
    void (*before_looking)(void);
    struct descriptors descriptors;
    struct programs programs;
    struct stand_in *stand_ins[256];
    struct waiting **waiting; /* by local port */
    char target[MAX_TARGET], reply[MAX_TARGET + 400];
};

#define ALLOWED ((struct ruling){0})

static inline struct ruling ruling_of(struct verdict v)
{
    return (struct ruling){v.effect, v.rule, v.operation, v.target, v.question};
}
