/* Connecting and binding. */
#include <string.h>

#include "acts.h"
#include "evaluator.h"

/* The agent is the first process to reach the model, for as long as it lives. */
static bool is_model_connection(const struct evaluator *e, const struct actor *actor,
                                const struct patterns *found)
{
    return patterns_have(found, e->tables.head->model) && (actor->agent || !e->agent);
}

/* The agent tries hosts of its own, which the gateway refuses: those must not label it. */
static uint64_t sources_at(struct evaluator *e, const struct actor *actor,
                           const struct endpoint *to, const struct patterns *found)
{
    uint64_t labels = judge_sources(e, SOURCE_ENDPOINT, found);
    return !actor->agent ? labels : to->admitted ? labels & flow_takes(e, actor) : 0;
}

struct verdict evaluator_connect(struct evaluator *e, int pid, const struct endpoint *to)
{
    char text[300];
    struct patterns found = judge_endpoint(e, to, text);
    struct hearing h = {e, acts_begin(e, pid), text, strlen(text), {0}};
    if (is_model_connection(e, h.actor, &found))
        return h.verdict;
    /* Another process may hold this socket too. */
    uint64_t sent = flow_of_actor(h.actor, MAYBE) | flow_of_node(e, to->socket, MAYBE);
    uint64_t received = sources_at(e, h.actor, to, &found) |
                        (flow_of_node(e, to->from, MAYBE) & flow_takes(e, h.actor));
    struct matter m = {OP_CONNECT, &found, &found, &h.actor->lineage, sent, NULL, to->part, text};
    judge(&h, &m);
    m.operations = OP_RECV;
    m.labels |= received;
    judge(&h, &m);
    judge_consequences(&h, received, to->to, sent);
    return h.verdict;
}

bool evaluator_connected(struct evaluator *e, int pid, const struct endpoint *to)
{
    char text[300];
    struct patterns found = judge_endpoint(e, to, text);
    struct actor *actor = acts_done(e, pid);
    if (is_model_connection(e, actor, &found)) {
        e->agent = e->agent ? e->agent : pid;
        actor->agent = true;
        if (e->inherited)
            flow_commit(e, actor, e->inherited, NOTHING, 0, 0);
        e->inherited = 0;
        return false;
    }
    if (!evaluator_has_labels(e))
        return true;
    struct node *node = state_node(e, to->socket);
    node->endpoint = memcpy(state_resize(node->endpoint, sizeof *to), to, sizeof *to);
    uint64_t gained = sources_at(e, actor, to, &found);
    actor->immune &= ~gained;
    node->labels[SURE] |= actor->labels[SURE];
    acts_acquire(e, actor, to->socket, ACCESS_WRITE);
    flow_commit(e, actor, gained, to->to, node->labels[SURE], flow_of_node(e, to->from, SURE));
    return true;
}

void evaluator_bound(struct evaluator *e, int pid)
{
    struct actor *actor = acts_begin(e, pid);
    actor->pushing = actor->labels[SURE];
    flow_commit(e, actor, 0, NOTHING, 0, e->placed | actor->labels[SURE]);
}
