#include "ebpf/notes.h"

#include "core/table.h"
#include "ebpf/listings.h"

static struct table noted;

struct notes *notes_find(const struct task *task)
{
    return table_find(&noted, (struct identity){0, task->tid});
}

struct notes *notes_of(const struct task *task)
{
    struct notes *notes = notes_find(task);
    if (!notes) {
        notes = table_add(&noted, (struct identity){0, task->tid}, sizeof *notes);
        notes->source = notes->answered = -1;
    }
    return notes;
}

void notes_drop(const struct task *task)
{
    struct notes *notes = notes_find(task);
    listings_drop(task);
    if (!notes)
        return;
    free(notes->words.bytes);
    for (size_t i = 0; i < COUNT(notes->strings); i++)
        free(notes->strings[i]);
    free(notes->reached[0]);
    free(notes->reached[1]);
    if (notes->source >= 0)
        close(notes->source);
    table_remove(&noted, (struct identity){0, task->tid});
}
