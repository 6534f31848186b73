/* No hook can list a folder. So the collector does, before it lets a rename go on, and the hook
 * judges each file on the list as if it moved by itself. */
#pragma once

#include "lsm/hooks.h"

struct place_in_list {
    u32 list, number;
};

struct content {
    struct subject file;
    u32 size, count; /* number 0 has the count, once the list is whole */
    char path[LISTED_BYTES];
};
HASH(contents, struct place_in_list, struct content, 2 * LISTED_FILES);

_Static_assert(sizeof(struct content) <= sizeof(struct actor), "policy.zeros is too short");

INLINE struct content *content_at(u32 list, u32 number)
{
    return bpf_map_lookup_elem(&contents, &(struct place_in_list){list, number});
}

static long drop_content(u32 number, u32 *list)
{
    return bpf_map_delete_elem(&contents, &(struct place_in_list){*list, number}) ? 1 : 0;
}

INLINE bool is_unchanged(const struct identity *folder, u32 list)
{
    const u32 *latest = FIND(&unchanged, folder);
    return latest && *latest == list;
}

SEC("syscall")
int listed(struct listed *told)
{
    struct place_in_list place = {told->list, told->number};
    struct content *content = content_at(place.list, 0);
    if (told->step == LIST_END && content)
        content->count = place.number;
    if (told->step == LIST_DROP && content) {
        if (is_unchanged(&content->file.id, place.list))
            DROP(&unchanged, &content->file.id);
        bpf_loop(LISTED_FILES + 1, drop_content, &(u32){place.list}, 0);
    }
    if (told->step != LIST_ADD)
        return 0;
    if (bpf_map_update_elem(&contents, &place, policy.zeros, 0) ||
        !(content = bpf_map_lookup_elem(&contents, &place)))
        return -EPERM;
    identify(&content->file, READ(file_at(told->fd), f_inode));
    content->size = BELOW(told->size, LISTED_BYTES);
    bpf_probe_read_kernel(content->path, LISTED_BYTES, told->path);
    struct identity id = content->file.id;
    return !place.number && bpf_map_update_elem(&unchanged, &id, &place.list, 0) ? -EPERM : 0;
}

/* Makes the act the move of one file of `folder`. Each path has room after it. */
GLOBAL int take_content(struct work *w, u32 number)
{
    const struct content *content = w ? content_at(w->folder.list, number) : NULL;
    if (!content)
        return false;
    struct span from = w->folder.file.path, to = w->folder.to.path;
    bpf_probe_read_kernel(TEXT_AT(w, from.at + from.size), LISTED_BYTES, content->path);
    bpf_probe_read_kernel(TEXT_AT(w, to.at + to.size), LISTED_BYTES, content->path);
    from.size += content->size;
    to.size += content->size;
    w->act.file = content->file;
    w->act.file.path = from;
    w->act.to = (struct subject){.path = to, .folder = content->file.folder};
    return true;
}

/* To label a file that is mapped would take foresight, for which the stack has no room here. */
GLOBAL int would_spread(struct work *w)
{
    const struct actor *actor = w && policy.guards ? actor_of(w) : NULL;
    const struct carrier *node = actor ? FIND(&carriers, &w->act.file.id) : NULL;
    return node && node->marks & MAPPED && actor->labels & ~node->labels;
}

static long judge_content(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    if (!take_content(w, n + 1) || would_spread(w))
        return w->folder.failed = 1;
    u64 before = ruling_of(w);
    judge_move(w);
    if (ruling_of(w) != before)
        w->folder.culprit = n + 1;
    return w->verdict.effect >= EFFECT_BLOCK ? 1 : 0;
}

static long move_content(u32 n, struct walk *walk)
{
    if (!take_content(walk->w, n + 1))
        return 1;
    moved(walk->w);
    return 0;
}

/* Returns how many files the act's folder has, or -1 if this thread has no true list of them. */
GLOBAL int enter_folder(struct work *w, u32 side)
{
    if (!w)
        return -1;
    w->folder.file = w->act.file;
    w->folder.to = w->act.to;
    w->folder.list = 2 * number_of(bpf_get_current_task(), 0) + side;
    w->folder.culprit = w->folder.failed = 0;
    const struct content *head = content_at(w->folder.list, 0);
    return head ? head->count - 1 : -1;
}

GLOBAL int leave_folder(struct work *w)
{
    if (!w)
        return 0;
    if (w->folder.culprit) /* the verdict's target is in its paths */
        take_content(w, w->folder.culprit);
    w->act.file = w->folder.file;
    w->act.to = w->folder.to;
    return 0;
}

/* False if what the act's file holds could not be judged. */
INLINE bool judge_contents(struct work *w, u32 side)
{
    if (!w->act.file.folder || w->verdict.effect >= EFFECT_BLOCK)
        return true;
    s32 count = enter_folder(w, side);
    if (count < 0)
        return false;
    EACH(count, judge_content, w, NULL);
    leave_folder(w);
    return !w->folder.failed && is_unchanged(&w->act.file.id, w->folder.list);
}

INLINE void move_contents(struct work *w, u32 side)
{
    if (!w->act.file.folder)
        return;
    enter_folder(w, side);
    EACH(LISTED_FILES, move_content, w, NULL);
    leave_folder(w);
}
