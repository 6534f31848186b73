/* What is kept from one record or notification of a thread for its next.
 *
 * State: the table of notes. It belongs to the collector's loop, which takes records in order;
 * another thread must not touch it.
 */
#pragma once

#include "core/tasks.h"

struct notes {
    struct words words; /* argv, or what a copy was about to move */
    bool torn;          /* a piece of argv is missing */
    char *strings[6];
    struct spot *reached[2];
    int source;         /* the file that is copied from, or -1 */
    int64_t offset;
    long answered;      /* a call whose event has been written already; or -1 */
};

struct notes *notes_find(const struct task *task);
struct notes *notes_of(const struct task *task); /* makes them if need be */
void notes_drop(const struct task *task);
