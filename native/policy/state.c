/* The evaluator's processes and nodes: finding, making and freeing them. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

void *state_resize(void *memory, size_t size)
{
    memory = realloc(memory, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

void *state_zeroed(size_t size)
{
    return memset(state_resize(NULL, size), 0, size);
}

uint64_t state_hash(uint64_t seed, const void *data, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325ull; /* FNV-1a */
    for (size_t at = 0; at < size; at++)
        hash = (hash ^ ((const unsigned char *)data)[at]) * 0x100000001b3ull;
    return hash;
}

/* Whoever acted last comes first, so that the search is short however many are alive. */
struct actor *state_find_actor(struct evaluator *e, int pid)
{
    for (struct actor **link = &e->actors; *link; link = &(*link)->next) {
        struct actor *actor = *link;
        if (actor->pid == pid) {
            *link = actor->next;
            actor->next = e->actors;
            return e->actors = actor;
        }
    }
    return NULL;
}

struct actor *state_actor(struct evaluator *e, int pid)
{
    struct actor *actor = state_find_actor(e, pid);
    if (!actor) {
        actor = state_zeroed(sizeof *actor);
        actor->pid = pid;
        actor->next = e->actors;
        e->actors = actor;
    }
    return actor;
}

void state_drop_actor(struct evaluator *e, struct actor *actor)
{
    state_find_actor(e, actor->pid);
    e->actors = actor->next;
    if (e->agent == actor->pid)
        e->agent = 0;
    free(actor->holds.list);
    free(actor);
}

static struct node **bucket_of(struct evaluator *e, struct identity id)
{
    return &e->nodes[((id.inode ^ id.device * 31) * 0x9e3779b97f4a7c15ull >> 32) &
                     (e->buckets - 1)];
}

struct node *state_find_node(struct evaluator *e, struct identity id)
{
    struct node *node = *bucket_of(e, id);
    while (node && (node->id.inode != id.inode || node->id.device != id.device))
        node = node->next;
    return node;
}

static void insert(struct evaluator *e, struct node *node)
{
    struct node **bucket = bucket_of(e, node->id);
    node->next = *bucket;
    *bucket = node;
}

struct node *state_node(struct evaluator *e, struct identity id)
{
    struct node *node = state_find_node(e, id);
    if (node)
        return node;
    if (++e->node_count > e->buckets) {
        struct node **old = e->nodes;
        e->buckets *= 4;
        e->nodes = state_zeroed(e->buckets * sizeof *e->nodes);
        for (size_t bucket = 0; bucket < e->buckets / 4; bucket++)
            for (struct node *moved = old[bucket], *next; moved; moved = next) {
                next = moved->next;
                insert(e, moved);
            }
        free(old);
    }
    node = state_zeroed(sizeof *node);
    node->id = id;
    insert(e, node);
    return node;
}

void state_clear_node(struct node *node)
{
    for (struct name *name = node->names, *next; name; name = next) {
        next = name->next;
        free(name);
    }
    free(node->written);
    free(node->endpoint);
    *node = (struct node){.next = node->next, .id = node->id};
}

void state_add_hold(struct holds *holds, struct hold hold)
{
    if (holds->count == holds->room) {
        holds->room = holds->room * 2 + 16;
        holds->list = state_resize(holds->list, holds->room * sizeof hold);
    }
    holds->list[holds->count++] = hold;
}
