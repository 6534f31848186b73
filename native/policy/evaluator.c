/* The making of an evaluator, the life of a process, and what is asked of both. */
#include "evaluator.h"

#include <stdlib.h>
#include <string.h>

#include "acts.h"

struct evaluator *evaluator_new(const void *tables, size_t size, const struct world *world,
                                uint64_t salt)
{
    struct evaluator *e = state_zeroed(sizeof *e);
    e->data = memcpy(state_resize(NULL, size), tables, size);
    if (!tables_load(&e->tables, e->data, size)) {
        evaluator_free(e);
        return NULL;
    }
    e->world = *world;
    e->salt = salt;
    e->gates = state_zeroed(e->tables.head->clauses * sizeof *e->gates);
    e->buckets = 256;
    e->nodes = state_zeroed(e->buckets * sizeof *e->nodes);
    for (size_t n = 0; n < e->tables.head->clauses; n++) {
        const struct clause *c = &e->tables.clauses[n];
        for (size_t term = c->first_term; term < c->first_term + c->terms; term++)
            if (e->tables.terms[term].needs)
                e->labelled_operations |= c->operation;
    }
    return e;
}

void evaluator_free(struct evaluator *e)
{
    while (e->actors)
        state_drop_actor(e, e->actors);
    for (size_t bucket = 0; bucket < e->buckets; bucket++)
        for (struct node *node = e->nodes[bucket], *next; node; node = next) {
            next = node->next;
            state_clear_node(node);
            free(node);
        }
    free(e->nodes);
    free(e->gates);
    free(e->data);
    free(e);
}

void evaluator_forked(struct evaluator *e, int parent, int child)
{
    struct actor *old = state_find_actor(e, child);
    if (old)
        state_drop_actor(e, old);
    if (!parent) {
        state_actor(e, child);
        return;
    }
    const struct actor *from = acts_begin(e, parent);
    struct actor *actor = state_actor(e, child), *next = actor->next;
    *actor = *from;
    actor->next = next;
    actor->pid = child;
    actor->running = (struct patterns){0};
    actor->started = actor->approved_count = actor->looked = 0;
    actor->baseline = from->baseline < 0 ? -1 : 0;
    actor->has_read = false;
    actor->holds = (struct holds){0};
    for (size_t n = 0; from->watched && n < from->holds.count; n++)
        state_add_hold(&actor->holds, from->holds.list[n]);
}

void evaluator_exited(struct evaluator *e, int pid, int code)
{
    struct actor *actor = acts_begin(e, pid);
    for (size_t n = 0; actor->started && n < e->tables.head->clauses; n++) {
        const struct clause *c = &e->tables.clauses[n];
        if (c->unless != UNLESS_AFTER || c->exits < 0 ||
            !patterns_have(&actor->running, c->condition))
            continue;
        if (code != c->exits)
            e->gates[n].opened = 0;
        else if (e->gates[n].opened < actor->started)
            e->gates[n].opened = actor->started;
    }
    state_drop_actor(e, actor);
}

void evaluator_drained(struct evaluator *e, int pid)
{
    struct actor *actor = state_actor(e, pid);
    actor->has_read = actor->watched;
    acts_begin(e, pid);
}

void evaluator_approve(struct evaluator *e, uint64_t question)
{
    judge_approve(e, question);
}

struct verdict evaluator_clause(const struct evaluator *e, uint32_t clause)
{
    return judge_clause(e, clause);
}

bool evaluator_knows(struct evaluator *e, int pid)
{
    return state_find_actor(e, pid);
}

uint64_t evaluator_labels(struct evaluator *e, int pid)
{
    struct actor *actor = state_find_actor(e, pid);
    return actor ? actor->labels[SURE] : 0;
}

bool evaluator_has_labels(const struct evaluator *e)
{
    return e->tables.head->sources;
}

bool evaluator_has_file_patterns(const struct evaluator *e)
{
    return e->tables.head->words[MATCH_FILES];
}

bool evaluator_restricts(struct evaluator *e, const char *path)
{
    struct patterns found = {0};
    if (tables_match(&e->tables, MATCH_PROGRAMS, path, &found))
        for (size_t word = 0; word < MAX_PATTERNS / 64; word++)
            if (found.bits[word] & e->tables.restricting->bits[word])
                return true;
    return false;
}

void evaluator_seed_file(struct evaluator *e, struct identity id, uint64_t labels)
{
    state_node(e, id)->labels[SURE] |= labels;
    e->placed |= labels;
}

void evaluator_seed_agent(struct evaluator *e, uint64_t labels)
{
    e->inherited = labels;
}

void evaluator_seed_gate(struct evaluator *e, uint64_t clause)
{
    if (clause < e->tables.head->clauses)
        e->gates[clause].opened = ++e->clock;
}
