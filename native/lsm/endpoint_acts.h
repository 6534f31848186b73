/* Connecting, and using a connection. policy/endpoint_acts.c has the same acts. */
#pragma once

#include "lsm/foresight.h"

/* The agent is the first process to reach the model, for as long as it lives. */
INLINE bool is_model_connection(const struct work *w, const struct actor *actor)
{
    return has(&w->found, policy.head.model) && (actor->agent || !policy.agent);
}

GLOBAL int judge_connect(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    const struct endpoint *to = &w->act.endpoint;
    match_endpoint(w);
    if (is_model_connection(w, actor))
        return 0;
    w->sources = 0;
    find_sources(w, SOURCE_ENDPOINT, &w->found);
    /* The agent tries hosts of its own, which the gateway refuses: those must not label it. */
    w->sources &= !actor->agent ? ~0ull : to->admitted ? takes(actor) : 0;
    struct matter *m = matter_of(w, actor, OP_CONNECT);
    m->matches = m->really = w->found;
    m->part = to->part;
    m->labels |= labels_at(&to->socket); /* another process may have sent through it */
    judge(w);
    m->operations = OP_RECV;
    m->labels |= w->sources | (labels_at(&to->from) & takes(actor));
    return judge(w);
}

/* Right after judge_connect. */
INLINE void foresee_connect(struct work *w)
{
    const struct actor *actor = actor_of(w);
    const struct identity *to = &w->act.endpoint.to;
    if (actor && !is_model_connection(w, actor))
        foresee(w, w->sources, to->device, to->inode, actor->labels);
}

/* Right after judge_connect. False if this is the agent's connection to its model, which no rule
 * and no label touches. A datagram has no `socket`, since each is judged by itself. */
GLOBAL int connected(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return false;
    struct endpoint *to = &w->act.endpoint;
    if (is_model_connection(w, actor)) {
        __sync_val_compare_and_swap(&policy.agent, 0, w->act.pid);
        actor->agent = true;
        commit(w, actor, __sync_lock_test_and_set(&policy.inherited, 0), NULL, 0);
        DROP(&connections, &to->socket);
        return false;
    }
    struct connection *connection = to->socket.inode ? ENTRY(&connections, &to->socket) : NULL;
    if (connection) {
        bpf_probe_read_kernel(&connection->endpoint, sizeof *to, to);
        connection->labels = w->sources | (to->admitted ? connection->labels : actor->labels);
    }
    actor->immune &= ~w->sources;
    put(&to->socket, actor->labels);
    commit(w, actor, w->sources, &to->to, actor->labels | labels_at(&to->socket));
    return true;
}

/* Sending through `endpoint.socket`, or receiving, with labels that it was not judged by. */
GLOBAL int judge_use(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    struct connection *connection =
        actor ? FIND(&connections, &w->act.endpoint.socket) : NULL;
    if (!connection)
        return 0;
    bpf_probe_read_kernel(&w->act.endpoint, sizeof w->act.endpoint, &connection->endpoint);
    match_endpoint(w);
    u32 operations = OP_RECV | (w->act.access & ACCESS_WRITE ? OP_CONNECT : 0);
    struct matter *m = matter_of(w, actor, operations);
    m->matches = m->really = w->found;
    m->part = w->act.endpoint.part == PART_NAME ? PART_NAME : PART_WHOLE;
    m->before = connection->labels;
    m->labels |= m->before;
    m->only_new = true;
    return judge(w);
}
