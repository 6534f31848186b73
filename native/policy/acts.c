#include "acts.h"

#include <string.h>

struct actor *acts_begin(struct evaluator *e, int pid)
{
    struct actor *actor = state_actor(e, pid);
    actor->in_exec = false;
    flow_settle(e);
    return actor;
}

/* An answer holds for one act. */
struct actor *acts_done(struct evaluator *e, int pid)
{
    struct actor *actor = acts_begin(e, pid);
    actor->approved_count = 0;
    return actor;
}

void acts_acquire(struct evaluator *e, struct actor *actor, struct identity id, int access)
{
    e->acquirer = actor;
    e->acquired = (struct hold){id, (uint8_t)access, false};
}

/* A gate's own writes, such as a test runner's caches, don't make it stale. */
void acts_spoil(struct evaluator *e, const struct actor *actor, uint32_t operations,
                const struct patterns *found)
{
    e->clock++;
    for (size_t n = 0; n < e->tables.head->spoilers; n++) {
        const struct spoiler *s = &e->tables.spoilers[n];
        if (s->operation & operations && patterns_have(found, s->pattern) &&
            (operations == OP_EXEC ||
             !patterns_have(&actor->lineage, e->tables.clauses[s->clause].condition)))
            e->gates[s->clause].spoiled = e->clock;
    }
}

uint64_t acts_base_name(const char *path)
{
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    return state_hash(0, base, strlen(base));
}

uint64_t acts_other_sources(struct evaluator *e, struct identity id)
{
    const struct node *node = state_find_node(e, id);
    uint64_t labels = 0;
    for (const struct name *name = node ? node->names : NULL; name; name = name->next) {
        struct patterns found = judge_path(e, name->path);
        labels |= judge_sources(e, SOURCE_FILE, &found);
    }
    return labels;
}
