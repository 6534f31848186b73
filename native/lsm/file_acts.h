/* Opening, writing, changing and moving files. policy/file_acts.c has the same acts. */
#pragma once

#include "lsm/foresight.h"

INLINE u32 operations_of(u32 access)
{
    return OP_OPEN | (access & ACCESS_READ ? OP_READ : 0) | (access & ACCESS_WRITE ? OP_WRITE : 0);
}

INLINE struct other_name *name_at(void *names, u32 n)
{
    return &((struct other_names *)names)->names[BELOW(n, FILE_NAMES)];
}

static long sources_of_name(u32 n, struct walk *walk)
{
    find_sources(walk->w, SOURCE_FILE, &name_at(walk->more, n)->matches);
    return 0;
}

GLOBAL int find_other_sources(struct work *w, struct identity *id)
{
    struct other_names *others = id ? FIND(&named, id) : NULL;
    if (w && others)
        EACH(others->count, sources_of_name, w, others);
    return 0;
}

/* Sets `really` to what a file's path matches, `any` to that with the way it was asked for, and
 * `sources` to the labels that its names give it. */
GLOBAL int know(struct work *w, struct subject *file)
{
    if (!w || !file)
        return 0;
    match_afresh(w, MATCH_FILES, &file->path);
    w->really = w->found;
    if (file->asked.size)
        match(w, MATCH_FILES, file->asked.at, file->asked.size, 0);
    w->any = w->found;
    w->sources = 0;
    if (!file->folder) {
        find_sources(w, SOURCE_FILE, &w->any);
        find_other_sources(w, &file->id);
    }
    return 0;
}

static long seek_handed(u32 n, struct walk *walk)
{
    const struct actor *actor = walk->more;
    if (actor->handed[WITHIN(n, HANDED)] == walk->w->hash)
        walk->w->sources &= ~actor->immune;
    return 0;
}

/* After `know`: leaves in `sources` what the actor takes by opening the act's file. */
GLOBAL int find_read(struct work *w, struct actor *actor)
{
    if (!w || !actor)
        return 0;
    struct subject *file = &w->act.file;
    w->sources |= file->folder ? 0 : labels_at(&file->id);
    w->sources &= !(w->act.access & ACCESS_READ) ? 0 : actor->agent ? takes(actor) : ~0ull;
    if (w->sources & actor->immune) {
        hash_of(w, file->asked.size ? &file->asked : &file->path, '/');
        EACH(actor->handed_count, seek_handed, w, actor);
    }
    return 0;
}

static long judge_other_name(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    const struct other_name *name = name_at(walk->more, n);
    w->matter.matches = w->matter.really = name->matches;
    w->matter.operations = operations_of(w->act.access) & (name->current ? ~0u : ~OP_WRITE);
    judge(w);
    return 0;
}

/* After `know`. */
GLOBAL int judge_known(struct work *w, struct actor *actor, struct span *path, u32 operations,
                       u64 more)
{
    if (!w || !actor || !path)
        return 0;
    struct matter *m = matter_of(w, actor, operations);
    m->matches = w->any;
    m->really = w->really;
    m->labels |= more;
    m->target = *path;
    return judge(w);
}

GLOBAL int judge_open(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct subject *file = &w->act.file;
    know(w, file);
    find_read(w, actor);
    judge_known(w, actor, &file->path, operations_of(w->act.access), w->sources);
    struct other_names *others = file->folder ? NULL : FIND(&named, &file->id);
    if (others)
        EACH(others->count, judge_other_name, w, others);
    return 0;
}

enum { COVERED = 1, FORBIDDABLE = 2 };

static long seek_need(u32 n, struct walk *walk)
{
    if (ROW(struct term, policy.terms, walk->w->turn + n)->needs)
        walk->w->flag |= FORBIDDABLE;
    return 0;
}

static long seek_minding(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    const struct clause *c = CLAUSE(n);
    if (!(c->operation & (OP_WRITE | OP_OPEN)) || !has(&w->really, c->target))
        return 0;
    w->flag |= COVERED;
    if (c->unless == (has(&w->really, c->condition) ? UNLESS_TARGET : UNLESS_TARGET_NOT))
        return 0;
    w->turn = c->first_term;
    bpf_loop(c->terms, seek_need, walk, 0);
    return 0;
}

static long drop_idle(void *map, struct identity *id, struct written *written, void *nothing)
{
    if (is_idle(id, written))
        DROP(&writable, id);
    return 0;
}

/* After `know`: later writes to the act's file are judged by this path. */
GLOBAL int note_written(struct work *w, struct span *path)
{
    if (!w || !path || !policy.head.sources)
        return 0;
    w->flag = 0;
    EACH(policy.head.clauses, seek_minding, w, NULL);
    struct identity id = w->act.file.id;
    struct written *written = w->flag ? bpf_map_lookup_elem(&writable, &id) : NULL;
    if (!written && w->flag & FORBIDDABLE) {
        s32 error = bpf_map_update_elem(&writable, &id, policy.zeros, 1 /* BPF_NOEXIST */);
        if (error == -7 /* E2BIG */)
            bpf_for_each_map_elem(&writable, drop_idle, NULL, 0);
        written = entry(&writable, &id);
    }
    if (written) {
        const struct carrier *node = bpf_map_lookup_elem(&carriers, &id);
        if (node && node->marks & MAPPED_TO_WRITE)
            policy.guards = 1;
        written->writers = w->act.file.writers;
        written->matches = w->really;
        written->size = path->size < SHOWN ? path->size : SHOWN;
        bpf_probe_read_kernel(written->path, SHOWN, TEXT_AT(w, path->at));
    }
    return 0;
}

/* File systems give a deleted file's number to the next. */
INLINE void forget(struct identity *id)
{
    DROP(&carriers, id);
    DROP(&named, id);
    DROP(&writable, id);
}

static long merge_current(u32 n, struct walk *walk)
{
    const struct other_name *name = name_at(walk->more, n);
    if (name->current)
        merge(&walk->w->any, &name->matches);
    return 0;
}

/* Right after judge_open, whose findings it uses. */
GLOBAL int opened(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct subject *file = &w->act.file;
    struct other_names *others = file->folder ? NULL : FIND(&named, &file->id);
    if (others)
        EACH(others->count, merge_current, w, others);
    spoil(w, actor, operations_of(w->act.access));
    if (file->folder)
        return 0;
    /* The files that the agent opens for its tools' output are not theirs to answer for. */
    if (w->act.access & ACCESS_WRITE && !actor->agent)
        note_written(w, &file->path);
    actor->immune &= ~w->sources;
    commit(w, actor, w->sources, &file->id,
           w->act.access & ACCESS_WRITE ? actor->labels | w->sources : 0);
    return 0;
}

/* A write through a descriptor whose opening was judged with `act.labels`. */
GLOBAL int judge_write(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    struct written *written = actor ? FIND(&writable, &w->act.file.id) : NULL;
    if (!written)
        return 0;
    struct matter *m = matter_of(w, actor, OP_WRITE | OP_OPEN);
    m->matches = m->really = written->matches;
    m->before = w->act.labels;
    m->labels |= m->before | w->coming;
    m->only_new = true;
    m->target = (struct span){3 * SLOT, written->size};
    bpf_probe_read_kernel(w->text + 3 * SLOT, SHOWN, written->path);
    return judge(w);
}

/* An act on a name that moves no data. */
GLOBAL int judge_touch(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    know(w, &w->act.file);
    return judge_known(w, actor, &w->act.file.path, OP_WRITE | (w->act.variant ? OP_UNLINK : 0), 0);
}

/* Finds, counting from 1: in `turn` this very name; in `at` a former one that matches alike; and in
 * `left` any that does. */
static long seek_name(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    const struct other_name *name = name_at(walk->more, n);
    if (name->hash == w->hash)
        w->turn = n + 1;
    if (same(&name->matches, &w->really)) {
        w->left = n + 1;
        w->at = name->current ? w->at : n + 1;
    }
    return 0;
}

enum { NAME_FORMER, NAME_CURRENT, NAME_REMOVED };

/* After `know`: the act's file has, or had, this name. Only what a name matches is kept. */
GLOBAL int name_file(struct work *w, struct span *path, u32 state)
{
    if (!w || !path || same(&w->really, (struct set *)policy.zeros))
        return 0;
    struct other_names *others = state == NAME_REMOVED
                                     ? FIND(&named, &w->act.file.id)
                                     : ENTRY(&named, &w->act.file.id);
    if (!others)
        return 0;
    hash_of(w, path, 0);
    w->turn = w->at = w->left = 0;
    EACH(others->count, seek_name, w, others);
    if (w->turn) {
        struct other_name *name = name_at(others, w->turn - 1);
        name->current = state == NAME_CURRENT || name->pinned;
        return 0;
    }
    if (state == NAME_REMOVED || (state == NAME_FORMER && w->left))
        return 0;
    u64 place = w->at ? w->at - 1 : __sync_fetch_and_add(&others->count, 1);
    if (place < FILE_NAMES) {
        *name_at(others, place) = (struct other_name){w->hash, state, false, w->really};
        return 0;
    }
    others->count = FILE_NAMES;
    if (w->left)
        name_at(others, w->left - 1)->pinned = true;
    else
        policy.full = 1;
    return 0;
}

/* Right after judge_touch. */
GLOBAL int touched(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    spoil(w, actor, OP_WRITE);
    if (w->act.variant && !w->act.file.folder)
        name_file(w, &w->act.file.path, NAME_REMOVED);
    return 0;
}

/* A rename, or with `variant` a second name. `to.id` is what is there already. */
GLOBAL int judge_move(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct subject *file = &w->act.file, *to = &w->act.to;
    know(w, file);
    w->wanted = file->folder ? 0 : w->sources | labels_at(&file->id);
    if (!w->act.variant)
        judge_known(w, actor, &file->path, OP_WRITE | OP_UNLINK, 0);
    know(w, to);
    u32 operations = OP_WRITE | OP_OPEN | (to->id.inode ? OP_UNLINK : 0);
    return judge_known(w, actor, &to->path, operations, w->wanted);
}

GLOBAL int moved(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor)
        return 0;
    struct subject *file = &w->act.file, *to = &w->act.to;
    know(w, file);
    if (!w->act.variant)
        spoil(w, actor, OP_WRITE);
    if (!file->folder)
        name_file(w, &file->path, w->act.variant ? NAME_CURRENT : NAME_FORMER);
    know(w, to);
    spoil(w, actor, OP_WRITE);
    if (file->folder)
        return 0;
    name_file(w, &to->path, NAME_CURRENT);
    note_written(w, &to->path);
    commit(w, actor, 0, &file->id, actor->labels);
    return 0;
}

INLINE u64 match_beneath(struct work *w, const struct span *folder)
{
    *TEXT_AT(w, folder->at + folder->size) = '/';
    w->found = w->sure = (struct set){};
    match(w, MATCH_FILES, folder->at, folder->size + 1, BENEATH);
    return w->matching.digest;
}

/* A folder's rename is safe whatever it holds if each path beneath it matches
 * after as before, and no clause could refuse or report moving any. Such a one spoils the gates
 * that any of those paths would. */
GLOBAL int moves_as_a_whole(struct work *w)
{
    struct actor *actor = w ? actor_of(w) : NULL;
    if (!actor || match_beneath(w, &w->act.file.path) != match_beneath(w, &w->act.to.path))
        return false;
    struct verdict own = w->verdict;
    struct matter *m = matter_of(w, actor, OP_WRITE | OP_OPEN | OP_UNLINK);
    m->matches = w->any = w->found;
    m->really = w->sure;
    m->might = m->beneath = true;
    w->verdict.effect = EFFECT_ALLOW;
    judge(w);
    u32 effect = w->verdict.effect;
    w->verdict = own;
    if (!effect)
        spoil(w, actor, OP_WRITE);
    return !effect;
}
