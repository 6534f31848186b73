#include "flow.h"

#include <string.h>

/* Watching costs a look at every process at every act. One that neither reads nor lets go within
 * this many acts is taken to have read. */
enum { PATIENCE = 400 };

uint64_t flow_of_actor(const struct actor *actor, enum level level)
{
    uint64_t labels = 0;
    for (size_t n = SURE; n <= level; n++)
        labels |= actor->labels[n];
    return labels;
}

uint64_t flow_of_node(struct evaluator *e, struct identity id, enum level level)
{
    const struct node *node = state_find_node(e, id);
    uint64_t labels = 0;
    for (size_t n = SURE; node && n <= level; n++)
        labels |= node->round[n] == e->round[n] ? node->labels[n] : 0;
    return labels;
}

uint64_t flow_takes(const struct evaluator *e, const struct actor *actor)
{
    return ~actor->immune & (actor->agent ? e->tables.head->agent_takes : ~0ull);
}

static void add_hold(struct evaluator *e, struct actor *actor, struct hold hold)
{
    const struct node *node = state_find_node(e, hold.id);
    state_add_hold(&actor->holds, hold);
    if (node && node->endpoint) {
        state_add_hold(&actor->holds, (struct hold){node->endpoint->to, ACCESS_WRITE, false});
        state_add_hold(&actor->holds, (struct hold){node->endpoint->from, ACCESS_READ, false});
    }
}

/* A watched process may have used a descriptor and closed it since the last look, so what it held
 * then still counts. */
const struct holds *flow_holds(struct evaluator *e, struct actor *actor)
{
    if (actor->looked != e->look) {
        const struct hold *list;
        size_t count = e->world.holds(e->world.context, actor->pid, &list);
        actor->looked = e->look;
        actor->stale = actor->holds.count = actor->watched ? actor->holds.count : 0;
        for (size_t n = 0; n < count; n++)
            add_hold(e, actor, list[n]);
        if (actor == e->acquirer)
            add_hold(e, actor, e->acquired);
    }
    return &actor->holds;
}

static bool give(struct evaluator *e, struct identity id, enum level level, uint64_t labels)
{
    if (!(id.device | id.inode) || !(labels & ~flow_of_node(e, id, level)))
        return false;
    struct node *node = state_node(e, id);
    node->labels[level] =
        labels | (node->round[level] == e->round[level] ? node->labels[level] : 0);
    node->round[level] = e->round[level];
    if (level == SURE)
        e->placed |= labels;
    return true;
}

static void gain(struct evaluator *e, struct actor *actor, enum level level, uint64_t labels)
{
    if (!(labels & ~flow_of_actor(actor, level)))
        return;
    actor->labels[level] |= labels;
    actor->pushing = true;
    if (level == SURE)
        e->world.labelled(e->world.context, actor->pid, actor->labels[SURE]);
}

static bool push(struct evaluator *e, struct actor *actor, enum level level, uint64_t moving)
{
    const struct holds *holds = flow_holds(e, actor);
    bool reached = false;
    for (const struct hold *hold = holds->list; hold < holds->list + holds->count; hold++)
        if (hold->access & ACCESS_WRITE)
            reached |= give(e, hold->id, level, flow_of_actor(actor, level) & moving);
    actor->pushing = false;
    return reached;
}

static void pull(struct evaluator *e, struct actor *actor, enum level level, uint64_t moving)
{
    uint64_t wanted = moving & flow_takes(e, actor) & ~flow_of_actor(actor, level), found = 0;
    if (!wanted)
        return;
    const struct holds *holds = flow_holds(e, actor);
    for (const struct hold *hold = holds->list; hold < holds->list + holds->count; hold++) {
        uint64_t there = hold->access & ACCESS_READ ? flow_of_node(e, hold->id, level) & wanted : 0;
        if (level == SURE && hold->pipe && !actor->has_read)
            e->doubt |= there;
        else
            found |= there;
    }
    gain(e, actor, level, found);
}

static void spread(struct evaluator *e, enum level level, uint64_t moving, bool reached)
{
    for (;; reached = false) {
        for (struct actor *actor = e->actors; actor; actor = actor->next)
            if (actor->pushing)
                reached |= push(e, actor, level, moving);
        if (!reached)
            return;
        for (struct actor *actor = e->actors; actor; actor = actor->next)
            pull(e, actor, level, moving);
    }
}

/* Works out afresh who may yet take a label, and watches just those. */
static void reckon(struct evaluator *e)
{
    e->round[MAYBE]++;
    for (struct actor *actor = e->actors; actor; actor = actor->next)
        actor->labels[MAYBE] = 0;
    spread(e, MAYBE, e->doubt, true);
    e->doubt = 0;
    for (struct actor *actor = e->actors; actor; actor = actor->next) {
        if (actor->labels[MAYBE] && !actor->watched) {
            actor->baseline = e->world.bytes_read(e->world.context, actor->pid);
            actor->patience = PATIENCE;
        }
        actor->watched = actor->labels[MAYBE];
        actor->has_read &= actor->watched;
        e->doubt |= actor->labels[MAYBE];
    }
}

void flow_settle(struct evaluator *e)
{
    e->look++;
    if (!e->doubt)
        return;
    /* Descriptors first: if the count then stands still, nothing was read before they were seen. */
    for (struct actor *actor = e->actors; actor; actor = actor->next)
        if (actor->watched)
            flow_holds(e, actor);
    for (struct actor *actor = e->actors; actor; actor = actor->next) {
        if (!actor->watched || actor->has_read)
            continue;
        /* The kernel counts its own reading of a program against the process that execs it. */
        actor->has_read = actor->baseline < 0 || !--actor->patience ||
                          (!actor->in_exec &&
                           e->world.bytes_read(e->world.context, actor->pid) != actor->baseline);
    }
    spread(e, SURE, e->doubt, true);
    for (struct actor *actor = e->actors; actor; actor = actor->next) {
        struct holds *holds = &actor->holds;
        if (actor->watched && actor->stale) {
            holds->count -= actor->stale;
            memmove(holds->list, holds->list + actor->stale, holds->count * sizeof *holds->list);
            actor->stale = 0;
        }
    }
    reckon(e);
}

void flow_commit(struct evaluator *e, struct actor *actor, uint64_t gained, struct identity onto,
                 uint64_t written, uint64_t again)
{
    e->look++;
    gain(e, actor, SURE, gained);
    bool reached = give(e, onto, SURE, written);
    if (actor->pushing || reached || again)
        spread(e, SURE, gained | written | again, reached || again);
    if (e->doubt)
        reckon(e);
    e->acquirer = NULL;
}

bool flow_try(struct evaluator *e, struct actor *actor, uint64_t gained, struct identity onto,
              uint64_t written)
{
    if (!(gained & ~flow_of_actor(actor, MAYBE)) && !(written & ~flow_of_node(e, onto, MAYBE)))
        return false;
    e->round[TRIAL]++;
    for (struct actor *other = e->actors; other; other = other->next)
        other->labels[TRIAL] = 0;
    gain(e, actor, TRIAL, gained);
    spread(e, TRIAL, gained | written, give(e, onto, TRIAL, written));
    return true;
}
