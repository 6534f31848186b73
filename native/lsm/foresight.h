/* No hook sees a write through memory. So an act is judged by where its labels would spread, and is
 * refused if one would reach a process that has mapped a file which it may then not write. */
#pragma once

#include "lsm/flow.h"

/* The new labels of a carrier, of a process, or with both of a process that has mapped that file. */
struct supposition {
    struct identity id;
    u32 trial, pid;
};
HASH(supposed, struct supposition, u64, 16384);

/* Nobody can write to the file without opening it again. Once its inode is freed that is so too,
 * whatever is then at the count's address. */
INLINE bool is_idle(const struct identity *id, const struct written *written)
{
    const struct carrier *node = FIND(&carriers, id);
    return written->writers && !(node && node->marks & UNCOUNTED) &&
           LOAD(s32, (void *)written->writers) <= 0;
}

/* Adds `labels`, and returns all. */
GLOBAL u64 suppose(struct work *w, u64 device, u64 inode, u32 pid, u64 labels)
{
    if (!w)
        return 0;
    struct supposition key = {{device, inode}, w->trial, pid};
    u64 *known = labels ? entry(&supposed, &key) : bpf_map_lookup_elem(&supposed, &key);
    if (!known)
        return 0;
    if (labels & ~*known)
        w->flag = 1;
    return *known |= labels;
}

/* As `put`, and then as `labels_at`. */
GLOBAL u64 suppose_at(struct work *w, u64 device, u64 inode, u64 labels)
{
    const struct carrier *node = bpf_map_lookup_elem(&carriers, &(struct identity){device, inode});
    u64 marks = node ? node->marks : 0;
    u64 spilt = suppose(w, MEMORY, 0, 0, marks & SPILT_READ ? labels : 0);
    return suppose(w, device, inode, 0, labels) | (marks & SPILT_WRITE ? spilt : 0);
}

static long suppose_spilt(void *map, struct identity *id, void *written, struct sharing *s)
{
    const struct carrier *node = FIND(&carriers, id);
    if (node && node->marks & SPILT_WRITE)
        suppose(s->w, id->device, id->inode, s->pid, suppose(s->w, 0, 0, s->pid, 0));
    return 0;
}

static long suppose_mapping(u32 n, struct sharing *s)
{
    const struct mapping *mapping = &s->actor->mappings[WITHIN(n, MAPPINGS)];
    const struct identity *id = &mapping->id;
    const struct carrier *node = FIND(&carriers, id);
    if (!node || !(node->marks & MAPPED))
        return 0;
    u64 more = mapping->access & ACCESS_READ ? suppose_at(s->w, id->device, id->inode, 0) : 0;
    more = suppose(s->w, 0, 0, s->pid, more & takes(s->actor) & ~s->actor->labels);
    if (!more || !(mapping->access & ACCESS_WRITE))
        return 0;
    suppose_at(s->w, id->device, id->inode, more);
    if (id->device != MEMORY)
        suppose(s->w, id->device, id->inode, s->pid, more);
    else if (!id->inode)
        bpf_for_each_map_elem(&writable, suppose_spilt, s, 0);
    return 0;
}

static long suppose_actor(void *map, u32 *pid, struct actor *actor, struct walk *walk)
{
    if (actor->shares)
        bpf_loop(actor->mapped, suppose_mapping, &(struct sharing){walk->w, actor, *pid}, 0);
    return 0;
}

/* A read that is waiting can't be refused any more. */
static long suppose_reader(void *map, u64 *task, struct read *read, struct walk *walk)
{
    const struct actor *actor = read->waits ? FIND(&actors, &read->pid) : NULL;
    if (!actor || !actor->shares)
        return 0;
    u64 more = suppose_at(walk->w, read->from[0].device, read->from[0].inode, 0);
    if (read->from[1].device)
        more |= suppose_at(walk->w, read->from[1].device, read->from[1].inode, 0);
    suppose(walk->w, 0, 0, read->pid, more & takes(actor) & ~actor->labels);
    return 0;
}

static long suppose_round(u32 turn, struct walk *walk)
{
    walk->w->flag = 0;
    bpf_for_each_map_elem(&reading, suppose_reader, walk, 0);
    bpf_for_each_map_elem(&actors, suppose_actor, walk, 0);
    return walk->w->flag ? 0 : 1;
}

static long weigh_supposed(void *map, struct supposition *key, u64 *labels, struct walk *walk)
{
    struct work *w = walk->w;
    if (key->trial != w->trial)
        return 0;
    const struct actor *actor = FIND(&actors, &key->pid);
    const struct written *written = actor ? FIND(&writable, &key->id) : NULL;
    if (written && !is_idle(&key->id, written)) {
        struct matter *m = matter_of(w, actor, OP_WRITE | OP_OPEN);
        m->matches = m->really = written->matches;
        m->before = m->labels;
        m->labels |= *labels;
        m->only_new = true;
        m->target = (struct span){SLOT, written->size};
        if (judge_anew(w))
            bpf_probe_read_kernel(w->text + SLOT, SHOWN, written->path);
    }
    DROP(&supposed, key);
    return 0;
}

/* Judges what `commit` would do: the actor gains `gained`, and the carrier gains `written`. */
GLOBAL int foresee(struct work *w, u64 gained, u64 device, u64 inode, u64 written)
{
    const struct actor *actor = w && policy.guards ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    gained &= actor->shares ? ~actor->labels : 0;
    written &= ~labels_at(&(struct identity){device, inode});
    if (!(gained | written))
        return 0;
    w->trial = tick();
    suppose(w, 0, 0, w->act.pid, gained);
    suppose_at(w, device, inode, written);
    EACH(FOREVER, suppose_round, w, NULL);
    bpf_for_each_map_elem(&supposed, weigh_supposed, &(struct walk){w, NULL}, 0);
    return 0;
}

/* For an act that brings `gained`, and passes all on to the act's file if it writes. */
INLINE void foresee_use(struct work *w, u64 gained, bool writes)
{
    const struct actor *actor = actor_of(w);
    if (actor)
        foresee(w, gained, w->act.file.id.device, w->act.file.id.inode,
                writes ? actor->labels | gained : 0);
}
