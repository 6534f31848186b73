/* Weighs an act against the clauses, and finds what it does to gates. */
#pragma once

#include "lsm/matching.h"

enum { NOW = 1, BEFORE = 2 };

static long weigh_term(u32 n, struct walk *walk)
{
    struct matter *m = &walk->w->matter;
    const struct term *term = ROW(struct term, policy.terms, walk->w->turn + n);
    u64 labels = m->labels | (m->might ? term->needs : 0);
    if (!((term->needs & ~labels) | (term->forbids & labels)))
        m->holds |= NOW;
    if (m->only_new && !((term->needs & ~m->before) | (term->forbids & m->before)))
        m->holds |= BEFORE;
    return 0;
}

INLINE bool is_excused(const struct clause *c, u32 number, const struct matter *m)
{
    switch (c->unless) {
    case UNLESS_TARGET:
        return has(&m->really, c->condition);
    case UNLESS_TARGET_NOT:
        return !has(m->beneath ? &m->matches : &m->really, c->condition);
    case UNLESS_LINEAGE:
        return has(&m->lineage, c->condition);
    case UNLESS_AFTER: /* what might happen can happen after the gate has closed */
        return !m->might && GATE(number)->opened > GATE(number)->spoiled;
    }
    return false;
}

static long weigh_clause(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    struct matter *m = &w->matter;
    const struct clause *c = CLAUSE(n);
    if (!(c->operation & m->operations) || !has(&m->matches, c->target))
        return 0;
    /* The strongest effect wins, and among equals the clause that is written first. */
    if (c->effect < w->verdict.effect ||
        (c->effect == w->verdict.effect && (s32)n >= w->verdict.clause))
        return 0;
    if (m->part == (c->addressed ? PART_NAME : PART_ADDRESS) || is_excused(c, n, m))
        return 0;
    m->holds = 0;
    w->turn = c->first_term;
    bpf_loop(c->terms, weigh_term, walk, 0);
    if (m->holds == NOW)
        w->verdict = (struct verdict){c->effect, n, m->target};
    return 0;
}

GLOBAL int judge(struct work *w)
{
    if (w)
        EACH(policy.head.clauses, weigh_clause, w, NULL);
    return 0;
}

INLINE u64 ruling_of(const struct work *w)
{
    return (u64)w->verdict.effect << 32 | (u32)w->verdict.clause;
}

/* Says whether the verdict is now of this matter. */
INLINE bool judge_anew(struct work *w)
{
    u64 before = ruling_of(w);
    judge(w);
    return ruling_of(w) != before;
}

INLINE struct matter *matter_of(struct work *w, const struct actor *actor, u32 operations)
{
    struct matter *m = &w->matter;
    m->lineage = actor->lineage;
    m->labels = actor->labels;
    m->operations = operations;
    m->part = m->only_new = m->might = m->beneath = 0;
    return m;
}

static long weigh_source(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    const struct source *source = ROW(struct source, policy.sources, n);
    if (source->kind == w->kind && has(walk->more, source->pattern)) {
        w->sources |= source->adds;
        w->cleared |= source->removes;
    }
    return 0;
}

/* Adds to `sources` and `cleared`. */
GLOBAL int find_sources(struct work *w, u32 kind, struct set *matches)
{
    if (!w || !matches)
        return 0;
    w->kind = kind;
    EACH(policy.head.sources, weigh_source, w, matches);
    return 0;
}

/* A gate's own writes, such as a test runner's caches, don't make it stale. */
static long spoil_gate(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    const struct spoiler *s = ROW(struct spoiler, policy.spoilers, n);
    const struct actor *actor = walk->more;
    if (s->operation & w->operations && has(&w->any, s->pattern) &&
        (w->operations == OP_EXEC || !has(&actor->lineage, CLAUSE(s->clause)->condition)))
        GATE(s->clause)->spoiled = w->clock;
    return 0;
}

/* By what is in `any`. */
GLOBAL int spoil(struct work *w, struct actor *actor, u32 operations)
{
    if (!w || !actor)
        return 0;
    w->clock = tick();
    w->operations = operations;
    EACH(policy.head.spoilers, spoil_gate, w, actor);
    return 0;
}
