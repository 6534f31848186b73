/* The BPF objects that are built into the helper. It loads no other.
 *
 * State: those that have been loaded.
 */
#pragma once

#include "loader/loader.h"

struct object *objects_open(const char *name); /* once for each; NULL if there is no such */
bool objects_load(struct object *object, char *log, size_t size);
struct object *objects_find(const char *name); /* NULL unless it is loaded */
uint64_t objects_misses(void);
