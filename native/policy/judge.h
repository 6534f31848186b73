/* Weighs one act against the clauses. Nothing here changes a label or a gate. */
#pragma once

#include "flow.h"

/* An act, under one of its object's names. */
struct matter {
    uint32_t operations;
    const struct patterns *matches; /* what the name matches */
    const struct patterns *really;  /* what `unless target` goes by */
    const struct patterns *lineage;
    uint64_t labels;
    const uint64_t *before; /* if set, a clause counts only if these labels did not set it off */
    enum part part;
    const char *target;
};

struct hearing {
    struct evaluator *evaluator;
    struct actor *actor;
    const void *key; /* tells this act from others, in a question's number */
    size_t key_size;
    struct verdict verdict;
};

void judge(struct hearing *, const struct matter *);
/* Judges the files and connections that are already open, as the act's labels would reach them. */
void judge_consequences(struct hearing *, uint64_t gained, struct identity onto, uint64_t written);
void judge_approve(struct evaluator *, uint64_t question);
struct verdict judge_clause(const struct evaluator *, uint32_t number);

struct patterns judge_path(struct evaluator *, const char *path);
/* `text` gets the endpoint as HOST:PORT. */
struct patterns judge_endpoint(struct evaluator *, const struct endpoint *, char text[300]);
uint64_t judge_sources(const struct evaluator *, uint32_t kind, const struct patterns *);
/* Whether a label could forbid writing to a file whose path matches these. */
bool judge_minds_writes(const struct evaluator *, const struct patterns *);
