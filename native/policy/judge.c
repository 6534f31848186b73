#include "judge.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { PID_BITS = 22, QUESTION_BITS = 53 };

static const char *const OPERATIONS[] = {"exec",   "open",    "read", "write",
                                         "unlink", "connect", "recv"};

static bool labels_hold(const struct tables *t, const struct clause *c, uint64_t labels)
{
    for (size_t n = c->first_term; n < c->first_term + c->terms; n++)
        if (!(t->terms[n].needs & ~labels) && !(t->terms[n].forbids & labels))
            return true;
    return false;
}

static bool excused(const struct evaluator *e, size_t number, const struct matter *m)
{
    const struct clause *c = &e->tables.clauses[number];
    switch (c->unless) {
    case UNLESS_TARGET:
        return patterns_have(m->really, c->condition);
    case UNLESS_TARGET_NOT:
        return !patterns_have(m->really, c->condition);
    case UNLESS_LINEAGE:
        return patterns_have(m->lineage, c->condition);
    case UNLESS_AFTER:
        return e->gates[number].opened > e->gates[number].spoiled;
    }
    return false;
}

/* A question's number ends in its process's, which is how an answer finds its way back. */
static uint64_t question_of(const struct hearing *h, uint32_t clause)
{
    uint64_t hash = state_hash(h->evaluator->salt + clause, h->key, h->key_size);
    return hash >> (64 - QUESTION_BITS + PID_BITS) << PID_BITS | (uint64_t)h->actor->pid;
}

void judge_approve(struct evaluator *e, uint64_t question)
{
    struct actor *actor = state_find_actor(e, (int)(question & ((1u << PID_BITS) - 1)));
    if (actor)
        actor->approved[actor->approved_count++ % MAX_APPROVED] = question;
}

static bool approved(const struct actor *actor, uint64_t question)
{
    for (size_t n = 0; n < actor->approved_count && n < MAX_APPROVED; n++)
        if (actor->approved[n] == question)
            return true;
    return false;
}

struct verdict judge_clause(const struct evaluator *e, uint32_t number)
{
    const struct clause *c = &e->tables.clauses[number];
    return (struct verdict){
        c->effect, number, 0, e->tables.text + c->rule, OPERATIONS[__builtin_ctz(c->operation)], ""};
}

void judge(struct hearing *h, const struct matter *m)
{
    struct evaluator *e = h->evaluator;
    const struct tables *t = &e->tables;
    for (uint32_t n = 0; n < t->head->clauses; n++) {
        const struct clause *c = &t->clauses[n];
        if (!(c->operation & m->operations) || !patterns_have(m->matches, c->target))
            continue;
        /* The strongest effect wins, and among equals the clause that is written first. */
        if (c->effect < h->verdict.effect ||
            (c->effect == h->verdict.effect && n >= h->verdict.clause))
            continue;
        if (m->part == (c->addressed ? PART_NAME : PART_ADDRESS) || !labels_hold(t, c, m->labels) ||
            (m->before && labels_hold(t, c, *m->before)) || excused(e, n, m))
            continue;
        uint64_t question = c->effect == EFFECT_ASK ? question_of(h, n) : 0;
        if (question && approved(h->actor, question))
            continue;
        snprintf(e->target, sizeof e->target, "%s", m->target);
        h->verdict = judge_clause(e, n);
        h->verdict.question = question;
        h->verdict.target = e->target;
    }
}

static void judge_held(struct hearing *h, const struct actor *holder, const struct node *node)
{
    char text[300];
    struct patterns found;
    uint64_t before = flow_of_actor(holder, MAYBE);
    struct matter m = {.matches = &found,
                       .really = &found,
                       .lineage = &holder->lineage,
                       .labels = flow_of_actor(holder, TRIAL),
                       .before = &before};
    if (node->written) {
        found = judge_path(h->evaluator, m.target = node->written);
        m.operations = OP_WRITE | OP_OPEN;
    } else if (node->endpoint && node->endpoint->part != PART_NONE) {
        found = judge_endpoint(h->evaluator, node->endpoint, text);
        m.target = text;
        m.operations = OP_CONNECT | OP_RECV;
        m.part = node->endpoint->part == PART_NAME ? PART_NAME : PART_WHOLE;
    } else {
        return;
    }
    judge(h, &m);
}

void judge_consequences(struct hearing *h, uint64_t gained, struct identity onto, uint64_t written)
{
    struct evaluator *e = h->evaluator;
    if (!(e->labelled_operations & (OP_WRITE | OP_OPEN | OP_CONNECT | OP_RECV)) ||
        !flow_try(e, h->actor, gained, onto, written))
        return;
    for (struct actor *holder = e->actors; holder; holder = holder->next) {
        const struct holds *holds = holder->labels[TRIAL] ? flow_holds(e, holder) : NULL;
        for (size_t n = 0; holds && n < holds->count; n++) {
            const struct node *node = state_find_node(e, holds->list[n].id);
            if (node && holds->list[n].access & ACCESS_WRITE)
                judge_held(h, holder, node);
        }
    }
}

struct patterns judge_path(struct evaluator *e, const char *path)
{
    struct patterns found = {0};
    tables_match(&e->tables, MATCH_FILES, path, &found);
    return found;
}

static bool in_range(const struct range *range, const struct endpoint *to)
{
    size_t whole = range->bits / 8, rest = range->bits % 8;
    return (!range->port || range->port == to->port) &&
           !memcmp(range->address, to->address, whole) &&
           (!rest || !((range->address[whole] ^ to->address[whole]) >> (8 - rest)));
}

struct patterns judge_endpoint(struct evaluator *e, const struct endpoint *to, char text[300])
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    struct patterns found = {0};
    snprintf(text, 300, "%s:%u", to->name, to->port);
    if (to->part == PART_NONE)
        return found;
    tables_match(&e->tables, MATCH_HOSTS, text, &found);
    for (size_t n = 0; to->part != PART_NAME && n < e->tables.head->ranges; n++)
        if (in_range(&e->tables.ranges[n], to))
            patterns_add(&found, e->tables.ranges[n].pattern);
    if (!to->name[0]) {
        char number[INET6_ADDRSTRLEN];
        bool four = !memcmp(to->address, mapped, sizeof mapped);
        inet_ntop(four ? AF_INET : AF_INET6, to->address + (four ? 12 : 0), number, sizeof number);
        snprintf(text, 300, four ? "%s:%u" : "[%s]:%u", number, to->port);
    }
    return found;
}

uint64_t judge_sources(const struct evaluator *e, uint32_t kind, const struct patterns *found)
{
    uint64_t labels = 0;
    for (size_t n = 0; n < e->tables.head->sources; n++) {
        const struct source *source = &e->tables.sources[n];
        if (source->kind == kind && patterns_have(found, source->pattern))
            labels |= source->adds;
    }
    return labels;
}

bool judge_minds_writes(const struct evaluator *e, const struct patterns *found)
{
    if (!(e->labelled_operations & (OP_WRITE | OP_OPEN)))
        return false;
    for (size_t n = 0; n < e->tables.head->clauses; n++) {
        const struct clause *c = &e->tables.clauses[n];
        if (c->operation & (OP_WRITE | OP_OPEN) && patterns_have(found, c->target))
            return true;
    }
    return false;
}
