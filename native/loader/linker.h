/* Joins a program with the functions that it calls, and points it at its maps. The kernel itself
 * fits it to the kernel's structures, by the records in `fields`.
 *
 * No state.
 */
#pragma once

#include "loader/object.h"

struct records {
    char *bytes;
    uint32_t size, count; /* the size is each one's */
};

struct linked {
    struct bpf_insn *code;
    size_t length;
    struct records functions, lines, fields;
};

struct linked link_program(struct object *object, const struct program *program,
                           const struct btf *kernel);
void linked_free(struct linked *linked);
