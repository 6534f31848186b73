#include "loader/object.h"

int bpf(int command, union bpf_attr *request)
{
    return syscall(SYS_bpf, command, request, sizeof *request);
}

const Elf64_Shdr *object_section(const struct object *object, const char *name)
{
    for (size_t i = 0; i < object->section_count; i++)
        if (!strcmp(object->section_names + object->sections[i].sh_name, name))
            return &object->sections[i];
    return NULL;
}

struct map *object_map(struct object *object, const char *name)
{
    for (size_t i = 0; i < object->map_count; i++)
        if (!strcmp(object->maps[i].name, name))
            return &object->maps[i];
    return NULL;
}

struct program *object_program(struct object *object, const char *name)
{
    for (size_t i = 0; i < object->program_count; i++)
        if (!strcmp(object->programs[i].name, name))
            return &object->programs[i];
    return NULL;
}

static struct map *add_map(struct object *object, const char *name)
{
    if (object->map_count == MOST_PARTS)
        abort();
    struct map *map = &object->maps[object->map_count++];
    map->name = name;
    map->fd = -1;
    snprintf(map->shape.map_name, sizeof map->shape.map_name, "%s", name);
    return map;
}

/* Each member points to an array whose length is the number meant, or to the type meant. */
static void describe_map(const struct btf *btf, struct map *map)
{
    const struct btf_type *type = btf_resolve(btf, btf_find(btf, BTF_KIND_VAR, map->name));
    const struct btf_member *member = (const void *)(type + 1);
    union bpf_attr *shape = &map->shape;
    for (size_t left = BTF_INFO_VLEN(type->info); left--; member++) {
        const char *name = btf_name(btf, member->name_off);
        uint32_t id = btf_resolve(btf, member->type)->type, size = btf_size(btf, id);
        uint32_t *number = !strcmp(name, "type")          ? &shape->map_type
                           : !strcmp(name, "max_entries") ? &shape->max_entries
                           : !strcmp(name, "map_flags")   ? &shape->map_flags
                           : !strcmp(name, "key_size")    ? &shape->key_size
                           : !strcmp(name, "value_size")  ? &shape->value_size
                                                          : NULL;
        if (number)
            *number = ((const struct btf_array *)(btf->types[id] + 1))->nelems;
        else if (!strcmp(name, "key"))
            shape->btf_key_type_id = id, shape->key_size = size;
        else if (!strcmp(name, "value"))
            shape->btf_value_type_id = id, shape->value_size = size;
        else
            abort();
    }
}

static void take_symbol(struct object *object, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx >= object->section_count)
        return;
    const char *name = object->symbol_names + symbol->st_name;
    const char *section = object->section_names + object->sections[symbol->st_shndx].sh_name;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && !strcmp(section, ".maps"))
        describe_map(&object->btf, add_map(object, name));
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_shndx || !strcmp(section, ".text"))
        return;
    if (object->program_count == MOST_PARTS)
        abort();
    bool optional = *section == '?';
    object->programs[object->program_count++] =
        (struct program){name, section + optional, symbol, true, optional, -1};
}

static void take_section(struct object *object, const Elf64_Shdr *section)
{
    const char *name = object->section_names + section->sh_name;
    bool constant = !strncmp(name, ".rodata", 7);
    if (!section->sh_size || (!constant && strcmp(name, ".bss") && strcmp(name, ".data")))
        return;
    struct map *map = add_map(object, name);
    map->data = section;
    map->shape.map_type = BPF_MAP_TYPE_ARRAY;
    map->shape.max_entries = 1;
    map->shape.key_size = 4;
    map->shape.value_size = section->sh_size;
    map->shape.map_flags = constant ? BPF_F_RDONLY_PROG : 0;
}

struct object *object_open(const char *image)
{
    const Elf64_Ehdr *header = (const void *)image;
    struct object *object = allocate(sizeof *object);
    object->image = image;
    object->sections = (const void *)(image + header->e_shoff);
    object->section_count = header->e_shnum;
    object->section_names = image + object->sections[header->e_shstrndx].sh_offset;
    const Elf64_Shdr *symbols = object_section(object, ".symtab");
    object->symbols = (const void *)(image + symbols->sh_offset);
    object->symbol_count = symbols->sh_size / sizeof(Elf64_Sym);
    object->symbol_names = image + object->sections[symbols->sh_link].sh_offset;
    object->btf = btf_index(image + object_section(object, ".BTF")->sh_offset);
    for (size_t i = 0; i < object->symbol_count; i++)
        take_symbol(object, &object->symbols[i]);
    for (size_t i = 0; i < object->section_count; i++)
        take_section(object, &object->sections[i]);
    return object;
}

bool map_set_first(const struct map *map, const void *value)
{
    static const uint32_t first;
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_fd = map->fd;
    request.key = (uint64_t)&first;
    request.value = (uint64_t)value;
    return !bpf(BPF_MAP_UPDATE_ELEM, &request);
}

static bool make_map(const struct object *object, struct map *map)
{
    map->shape.btf_fd = map->shape.btf_value_type_id ? object->btf_fd : 0;
    if ((map->fd = bpf(BPF_MAP_CREATE, &map->shape)) < 0)
        return false;
    if (!map->data || map->data->sh_type == SHT_NOBITS)
        return true;
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_fd = map->fd;
    return map_set_first(map, object->image + map->data->sh_offset) &&
           (!map->shape.map_flags || !bpf(BPF_MAP_FREEZE, &request));
}

bool object_make_maps(struct object *object)
{
    struct words btf = btf_for_kernel(&object->btf);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.btf = (uint64_t)btf.bytes;
    request.btf_size = btf.size;
    object->btf_fd = bpf(BPF_BTF_LOAD, &request);
    free(btf.bytes);
    bool made = object->btf_fd >= 0;
    for (size_t i = 0; made && i < object->map_count; i++)
        made = object->maps[i].fd >= 0 || make_map(object, &object->maps[i]);
    return made;
}
