/* Opening, changing and moving files. */
#include <string.h>

#include "acts.h"
#include "evaluator.h"

static uint32_t operations_of(int access)
{
    return OP_OPEN | (access & ACCESS_READ ? OP_READ : 0) | (access & ACCESS_WRITE ? OP_WRITE : 0);
}

/* What a file's path matches, and what it does together with the way that it was asked for. */
struct known {
    struct patterns really, any;
};

static struct known know(struct evaluator *e, const struct file *file)
{
    struct known k = {.really = judge_path(e, file->path)};
    k.any = k.really;
    if (file->asked && strcmp(file->asked, file->path))
        tables_match(&e->tables, MATCH_FILES, file->asked, &k.any);
    return k;
}

static uint64_t sources_of(struct evaluator *e, const struct file *file, const struct known *k)
{
    return file->folder ? 0
                        : judge_sources(e, SOURCE_FILE, &k->any) | acts_other_sources(e, file->id);
}

static uint64_t read_from(struct evaluator *e, const struct actor *actor, const struct file *file,
                          const struct known *k, enum level level)
{
    uint64_t labels =
        sources_of(e, file, k) | (file->folder ? 0 : flow_of_node(e, file->id, level));
    /* Claude Code reads a file itself when a command has only printed it. */
    labels &= actor->agent ? flow_takes(e, actor) : ~0ull;
    for (size_t n = 0; labels & actor->immune && n < actor->handed_count; n++)
        if (actor->handed[n] == acts_base_name(file->asked ? file->asked : file->path))
            labels &= ~actor->immune;
    return labels;
}

struct verdict evaluator_open(struct evaluator *e, int pid, const struct file *file, int access)
{
    struct hearing h = {e, acts_begin(e, pid), file->path, strlen(file->path), {0}};
    struct known k = know(e, file);
    bool reads = access & ACCESS_READ, writes = access & ACCESS_WRITE;
    struct matter m = {operations_of(access),
                       &k.any,
                       &k.really,
                       &h.actor->lineage,
                       flow_of_actor(h.actor, writes ? MAYBE : SURE),
                       .target = file->path};
    m.labels |= reads ? read_from(e, h.actor, file, &k, SURE) : 0;
    judge(&h, &m);
    const struct node *node = file->folder ? NULL : state_find_node(e, file->id);
    for (const struct name *name = node ? node->names : NULL; name; name = name->next) {
        struct patterns found = judge_path(e, name->path);
        m.matches = m.really = &found;
        m.operations = operations_of(access) & (name->current ? ~0u : OP_OPEN | OP_READ);
        judge(&h, &m);
    }
    if (e->labelled_operations)
        judge_consequences(&h, reads ? read_from(e, h.actor, file, &k, MAYBE) : 0, file->id,
                           writes ? m.labels : 0);
    return h.verdict;
}

static void note_written(struct evaluator *e, struct identity id, const char *path,
                         const struct patterns *found)
{
    if (judge_minds_writes(e, found)) {
        struct node *node = state_node(e, id);
        node->written = strcpy(state_resize(node->written, strlen(path) + 1), path);
    }
}

void evaluator_opened(struct evaluator *e, int pid, const struct file *file, int access,
                      bool created)
{
    struct actor *actor = acts_done(e, pid);
    struct known k = know(e, file);
    struct node *node = file->folder ? NULL : state_find_node(e, file->id);
    if (node && created) /* file systems give a deleted file's number to the next */
        state_clear_node(node);
    struct patterns all = k.any;
    for (const struct name *name = node ? node->names : NULL; name; name = name->next)
        if (name->current)
            tables_match(&e->tables, MATCH_FILES, name->path, &all);
    acts_spoil(e, actor, operations_of(access), &all);
    if (file->folder)
        return;
    /* The files that the agent opens for its tools' output are not theirs to answer for. */
    if (access & ACCESS_WRITE && !actor->agent)
        note_written(e, file->id, file->path, &k.really);
    uint64_t gained = access & ACCESS_READ ? read_from(e, actor, file, &k, SURE) : 0;
    actor->immune &= ~gained;
    acts_acquire(e, actor, file->id, access);
    flow_commit(e, actor, gained, file->id,
                access & ACCESS_WRITE ? actor->labels[SURE] | gained : 0, 0);
}

static void judge_name(struct hearing *h, const struct file *file, uint32_t operations,
                       uint64_t more)
{
    struct known k = know(h->evaluator, file);
    judge(h, &(struct matter){operations, &k.any, &k.really, &h->actor->lineage,
                              flow_of_actor(h->actor, SURE) | more, .target = file->path});
}

struct verdict evaluator_touch(struct evaluator *e, int pid, const struct file *file, bool unlink)
{
    struct hearing h = {e, acts_begin(e, pid), file->path, strlen(file->path), {0}};
    judge_name(&h, file, OP_WRITE | (unlink ? OP_UNLINK : 0), 0);
    return h.verdict;
}

static void name_file(struct evaluator *e, struct identity id, const char *path, bool current)
{
    struct patterns found = {0};
    if (!tables_match(&e->tables, MATCH_FILES, path, &found))
        return;
    struct node *node = state_node(e, id);
    bool redundant = false;
    for (struct name *name = node->names; name; name = name->next) {
        if (!strcmp(name->path, path)) {
            name->current = current;
            return;
        }
        struct patterns other = judge_path(e, name->path);
        redundant |= !current && !memcmp(&found, &other, sizeof found);
    }
    if (redundant)
        return;
    struct name *name = state_resize(NULL, sizeof *name + strlen(path) + 1);
    name->next = node->names;
    name->current = current;
    strcpy(name->path, path);
    node->names = name;
}

void evaluator_alias(struct evaluator *e, struct identity id, const char *path)
{
    name_file(e, id, path, true);
}

void evaluator_touched(struct evaluator *e, int pid, const struct file *file, bool unlink)
{
    struct actor *actor = acts_done(e, pid);
    struct known k = know(e, file);
    acts_spoil(e, actor, OP_WRITE, &k.any);
    if (unlink && !file->folder && state_find_node(e, file->id))
        name_file(e, file->id, file->path, false);
}

struct verdict evaluator_move(struct evaluator *e, int pid, const struct file *file,
                              const struct file *to, bool link)
{
    struct hearing h = {e, acts_begin(e, pid), "", 0, {0}}; /* one question for a whole folder */
    struct known k = know(e, file);
    uint64_t carried =
        file->folder ? 0 : sources_of(e, file, &k) | flow_of_node(e, file->id, MAYBE);
    if (!link)
        judge_name(&h, file, OP_WRITE | OP_UNLINK, 0);
    judge_name(&h, to, OP_WRITE | OP_OPEN | (to->id.inode ? OP_UNLINK : 0), carried);
    if (!file->folder)
        judge_consequences(&h, 0, file->id, h.actor->labels[SURE]);
    return h.verdict;
}

void evaluator_moved(struct evaluator *e, int pid, const struct file *file, const struct file *to,
                     bool link)
{
    struct actor *actor = acts_done(e, pid);
    struct known from = know(e, file), k = know(e, to);
    if (!link)
        patterns_merge(&k.any, &from.any);
    acts_spoil(e, actor, OP_WRITE, &k.any);
    if (file->folder)
        return;
    name_file(e, file->id, file->path, link);
    name_file(e, file->id, to->path, true);
    note_written(e, file->id, to->path, &k.really);
    flow_commit(e, actor, 0, file->id, actor->labels[SURE], 0);
}
