/* What the acts on programs, files and endpoints share. Each of their files says which clauses
 * weigh an act, and what it does to labels and gates. */
#pragma once

#include "judge.h"

#define NOTHING ((struct identity){0, 0})

struct actor *acts_begin(struct evaluator *e, int pid);
struct actor *acts_done(struct evaluator *e, int pid);
void acts_acquire(struct evaluator *e, struct actor *actor, struct identity id, int access);
void acts_spoil(struct evaluator *e, const struct actor *actor, uint32_t operations,
                const struct patterns *found);
uint64_t acts_base_name(const char *path);
uint64_t acts_other_sources(struct evaluator *e, struct identity id);
