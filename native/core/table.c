#include "core/table.h"

struct entry {
    struct entry *next;
    struct identity key;
    uint64_t value[];
};

static struct entry **bucket(const struct table *table, struct identity key)
{
    uint64_t mixed = (key.inode ^ key.device << 40 ^ key.device >> 24) * 0x9e3779b97f4a7c15u;
    return &table->buckets[(mixed >> 32) % table->size];
}

static struct entry **link_to(const struct table *table, struct identity key)
{
    struct entry **link = bucket(table, key);
    while (*link && !same_file((*link)->key, key))
        link = &(*link)->next;
    return link;
}

void *table_find(const struct table *table, struct identity key)
{
    struct entry *entry = table->count ? *link_to(table, key) : NULL;
    return entry ? entry->value : NULL;
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->size = old.size * 4 + 61;
    table->buckets = allocate(table->size * sizeof *table->buckets);
    for (size_t i = 0; i < old.size; i++)
        for (struct entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = *bucket(table, entry->key);
            *bucket(table, entry->key) = entry;
        }
    free(old.buckets);
}

void *table_add(struct table *table, struct identity key, size_t value_size)
{
    if (table->count >= table->size)
        grow(table);
    struct entry **link = link_to(table, key);
    if (!*link) {
        *link = allocate(sizeof **link + value_size);
        (*link)->key = key;
        table->count++;
    }
    return (*link)->value;
}

void table_remove(struct table *table, struct identity key)
{
    struct entry **link = table->count ? link_to(table, key) : NULL;
    if (!link || !*link)
        return;
    struct entry *entry = *link;
    *link = entry->next;
    free(entry);
    table->count--;
}
