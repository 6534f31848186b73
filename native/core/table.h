/* A chained hash table. Its values stay where they are when it grows.
 *
 * State: none of its own. A table is locked by its owner.
 */
#pragma once

#include "core/facts.h"

/* Maps a file's identity to zeroed values of one size. */
struct table {
    struct entry **buckets;
    size_t size, count;
};

void *table_find(const struct table *table, struct identity key);
void *table_add(struct table *table, struct identity key, size_t value_size);
void table_remove(struct table *table, struct identity key);
