/* Moves labels. The kernel sees each read and write, so a label moves when data does, and a write
 * that it forbids is refused when it is tried. Only shared memory is used unseen: to have mapped it
 * is to use it, as policy/evaluator.h says of every descriptor. foresight.h judges that use. */
#pragma once

#include "lsm/judge.h"

#define SPILL (&(struct identity){MEMORY, 0})

INLINE u64 takes(const struct actor *actor)
{
    return ~actor->immune & (actor->agent ? policy.head.agent_takes : ~0ull);
}

INLINE u64 labels_at(const struct identity *id)
{
    const struct carrier *node = FIND(&carriers, id), *spill;
    if (!node)
        return 0;
    if (node->marks & SPILT_WRITE && (spill = FIND(&carriers, SPILL)))
        return node->labels | spill->labels;
    return node->labels;
}

GLOBAL int report_labels(struct work *w, u32 pid, u64 labels)
{
    if (!w)
        return 0;
    struct record *record = &w->out.record;
    record->type = RECORD_LABELS;
    record->marks = pid == w->act.pid ? w->of_act : 0;
    record->tid = record->host_pid = pid;
    record->time_ns = bpf_ktime_get_ns();
    record->args[0] = labels;
    submit(record, sizeof *record, false);
    return 0;
}

/* Says whether a mapping must now pass them on. */
GLOBAL int put(struct identity *id, u64 labels)
{
    if (!id || !labels || !(id->device | id->inode))
        return 0;
    struct carrier *node = ENTRY(&carriers, id), *spill;
    if (!node || !(labels & ~__sync_fetch_and_or(&node->labels, labels)))
        return 0;
    if (node->marks & SPILT_READ && (spill = ENTRY(&carriers, SPILL)))
        __sync_fetch_and_or(&spill->labels, labels);
    return node->marks & MAPPED;
}

struct sharing {
    struct work *w;
    struct actor *actor;
    u32 pid;
};

static long share_mapping(u32 n, struct sharing *s)
{
    struct actor *actor = s->actor;
    struct mapping *mapping = &actor->mappings[WITHIN(n, MAPPINGS)];
    const struct carrier *node = FIND(&carriers, &mapping->id);
    if (!node || !(node->marks & MAPPED)) /* the file is gone, and another may have its number */
        return 0;
    u64 more = mapping->access & ACCESS_READ ? labels_at(&mapping->id) & takes(actor) : 0;
    if (more & ~__sync_fetch_and_or(&actor->labels, more)) {
        report_labels(s->w, s->pid, actor->labels);
        s->w->flag = 1;
    }
    if (mapping->access & ACCESS_WRITE && put(&mapping->id, actor->labels))
        s->w->flag = 1;
    return 0;
}

static long share_actor(void *map, u32 *pid, struct actor *actor, struct walk *walk)
{
    bpf_loop(actor->mapped, share_mapping, &(struct sharing){walk->w, actor, *pid}, 0);
    return 0;
}

static long share_round(u32 turn, struct walk *walk)
{
    walk->w->flag = 0;
    bpf_for_each_map_elem(&actors, share_actor, walk, 0);
    return walk->w->flag ? 0 : 1;
}

/* Moves labels through shared memory until nothing more can flow. */
GLOBAL int share(struct work *w)
{
    if (w)
        EACH(FOREVER, share_round, w, NULL);
    return 0;
}

/* The actor gains `gained`, and then `onto`, which may be NULL, gains `written`. */
INLINE void commit(struct work *w, struct actor *actor, u64 gained, struct identity *onto,
                   u64 written)
{
    if (!policy.head.sources)
        return;
    bool moved = gained & ~__sync_fetch_and_or(&actor->labels, gained);
    if (moved)
        report_labels(w, w->act.pid, actor->labels);
    if ((onto && put(onto, written)) | (moved && actor->shares))
        share(w);
}

/* The process has read from or written to `file.id`. */
GLOBAL int used(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct identity *id = &w->act.file.id;
    u64 gained = w->act.access & ACCESS_READ ? labels_at(id) & takes(actor) : 0;
    commit(w, actor, gained, id, w->act.access & ACCESS_WRITE ? actor->labels | gained : 0);
    return 0;
}

static long seek_mapping(u32 n, struct walk *walk)
{
    struct mapping *mapping = &((struct actor *)walk->more)->mappings[WITHIN(n, MAPPINGS)];
    const struct act *act = &walk->w->act;
    if (mapping->id.inode != act->file.id.inode || mapping->id.device != act->file.id.device)
        return 0;
    __sync_fetch_and_or(&mapping->access, act->access);
    return walk->w->flag = 1;
}

/* No hook sees munmap, so a mapping is held until the next exec. The last of a process's places
 * stands for all the mappings that have none. */
GLOBAL int mapped(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct mapping mapping = {w->act.file.id, w->act.access};
    struct carrier *node = ENTRY(&carriers, &mapping.id), *spill = ENTRY(&carriers, SPILL);
    if (!node || !spill)
        return 0;
    u64 writes = mapping.access & ACCESS_WRITE;
    __sync_fetch_and_or(&node->marks, MAPPED | (writes ? MAPPED_TO_WRITE : 0));
    if (writes && !w->act.file.writers)
        __sync_fetch_and_or(&node->marks, UNCOUNTED);
    if (writes && FIND(&writable, &mapping.id))
        policy.guards = 1;
    actor->shares |= writes;
    w->flag = 0;
    EACH(actor->mapped, seek_mapping, w, actor);
    u32 place = w->flag ? 0 : __sync_fetch_and_add(&actor->mapped, 1);
    if (place >= MAPPINGS - 1) {
        actor->mapped = MAPPINGS;
        spill->marks = MAPPED;
        __sync_fetch_and_or(&node->marks, SPILT_READ | (writes ? SPILT_WRITE : 0));
        __sync_fetch_and_or(&spill->labels, node->labels);
        actor->mappings[MAPPINGS - 1].id = *SPILL;
        actor->mappings[MAPPINGS - 1].access |= mapping.access;
    } else if (!w->flag) {
        actor->mappings[WITHIN(place, MAPPINGS)] = mapping;
    }
    if (node->labels | spill->labels | (writes ? actor->labels : 0))
        share(w);
    return 0;
}
