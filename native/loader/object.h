/* A BPF object as the compiler made it: its programs, and its maps. Only the objects that were
 * built with this code are ever read, so nothing here guards against a hostile one.
 *
 * No state.
 */
#pragma once

#include <elf.h>
#include <linux/bpf.h>

#include "loader/btf.h"

#define MOST_PARTS 64 /* programs, or maps, in one object */

struct map {
    const char *name;
    const Elf64_Shdr *data; /* the section that it holds, if it is for variables */
    union bpf_attr shape;
    int fd;
};

struct program {
    const char *name, *section;
    const Elf64_Sym *symbol;
    bool wanted;
    bool optional; /* its section began with "?": a kernel may refuse it */
    int fd;
};

struct object {
    const char *image;
    const Elf64_Shdr *sections;
    const Elf64_Sym *symbols;
    size_t section_count, symbol_count, map_count, program_count;
    const char *section_names, *symbol_names;
    struct btf btf;
    int btf_fd;
    struct map maps[MOST_PARTS];
    struct program programs[MOST_PARTS];
};

int bpf(int command, union bpf_attr *request);
struct object *object_open(const char *image); /* with every program wanted */
const Elf64_Shdr *object_section(const struct object *object, const char *name);
struct map *object_map(struct object *object, const char *name);
struct program *object_program(struct object *object, const char *name);
bool object_make_maps(struct object *object); /* those that have no descriptor yet */
bool map_set_first(const struct map *map, const void *value);
