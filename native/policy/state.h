/* What the evaluator remembers. All of it is in the `struct evaluator` that is passed. */
#pragma once

#include "tables.h"
#include "values.h"

enum { MAX_HANDED = 32, MAX_APPROVED = 16, MAX_TARGET = 4200 };

/* SURE labels have arrived. MAYBE ones will if a watched process reads. TRIAL ones would if the act
 * under judgement were allowed. Each level takes in those before it. */
enum level { SURE, MAYBE, TRIAL, LEVELS };

struct name {
    struct name *next;
    bool current; /* else the file only used to be called this */
    char path[];
};

struct node {
    struct node *next;
    struct identity id;
    uint64_t labels[LEVELS], round[LEVELS]; /* above SURE, labels count only in their round */
    struct name *names;
    char *written;             /* the path that it was opened for writing by, if a label matters */
    struct endpoint *endpoint; /* of a connected socket */
};

struct holds {
    struct hold *list;
    size_t count, room;
};

struct actor {
    struct actor *next;
    int pid;
    uint64_t labels[LEVELS];
    uint64_t immune;             /* declassified: not taken from descriptors or handed files */
    uint64_t handed[MAX_HANDED]; /* hashes of the base names on the declassifier's command line */
    size_t handed_count;
    struct patterns lineage, running;
    uint64_t started; /* when it became a gate whose exit status counts */
    bool agent;       /* the agent, or a fork of it that has not called exec */

    bool watched, has_read, in_exec, pushing;
    int64_t baseline;
    unsigned patience;
    struct holds holds; /* the first `stale` were seen in an earlier look */
    size_t stale;
    uint64_t looked;

    uint64_t approved[MAX_APPROVED];
    size_t approved_count;
};

struct gate {
    uint64_t opened, spoiled;
};

struct evaluator {
    struct tables tables;
    void *data;
    struct world world;
    uint64_t salt, clock;
    struct gate *gates; /* one for each clause */
    struct actor *actors;
    int agent;
    uint64_t inherited; /* labels that the agent has yet to get */
    struct node **nodes;
    size_t buckets, node_count;
    uint64_t round[LEVELS], look;
    uint64_t placed, doubt; /* labels that any node has, and those that anyone may yet take */
    uint32_t labelled_operations;
    /* What the act in hand gives its process, which the world may not show yet. */
    struct actor *acquirer;
    struct hold acquired;
    char target[MAX_TARGET];
};

struct actor *state_find_actor(struct evaluator *, int pid);
struct actor *state_actor(struct evaluator *, int pid);
void state_drop_actor(struct evaluator *, struct actor *);
struct node *state_find_node(struct evaluator *, struct identity);
struct node *state_node(struct evaluator *, struct identity);
void state_clear_node(struct node *);
void state_add_hold(struct holds *, struct hold);

uint64_t state_hash(uint64_t seed, const void *data, size_t size);
/* realloc that ends the sensor, and so the run, sooner than lose a label. */
void *state_resize(void *memory, size_t size);
void *state_zeroed(size_t size);
