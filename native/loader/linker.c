#include "loader/linker.h"

#define INSTRUCTION sizeof(struct bpf_insn)
#define NO_SUCH_HELPER 0xbad /* the verifier refuses a call to it, but only if it can be reached */

struct placed {
    const Elf64_Sym *function;
    size_t at;
};

struct linking {
    struct object *object;
    const struct btf *kernel;
    struct linked out;
    struct placed *placed;
    size_t count;
    uint32_t *ids; /* by symbol, plus 1 */
};

/* Adds those of a function's records that are in one of the three lists of .BTF.ext. Each begins
 * with its instruction's offset in bytes, which the kernel wants in `unit`s. */
static void add_records(const struct object *object, const struct placed *placed, int list,
                        size_t unit, struct records *into)
{
    const uint32_t *header = (const void *)(object->image + object_section(object, ".BTF.ext")->sh_offset);
    const Elf64_Sym *function = placed->function;
    const char *section = object->section_names + object->sections[function->st_shndx].sh_name;
    const uint32_t *at = header + (header[1] + header[2 + 2 * list]) / 4;
    const uint32_t *end = at + header[3 + 2 * list] / 4;
    if (at < end)
        into->size = *at++;
    for (size_t words = into->size / 4; at < end; at += 2 + at[1] * words) {
        if (strcmp(btf_name(&object->btf, at[0]), section))
            continue;
        into->bytes = reallocate(into->bytes, (into->count + at[1]) * into->size);
        for (const uint32_t *record = at + 2; record < at + 2 + at[1] * words; record += words)
            if (*record - function->st_value < function->st_size) {
                uint32_t *copy = memcpy(into->bytes + into->count++ * into->size, record, into->size);
                *copy = (*record - function->st_value + placed->at * INSTRUCTION) / unit;
            }
    }
}

/* Where the function that begins at `offset` of a section is in the program; added if need be. */
static size_t place(struct linking *linking, size_t section, size_t offset)
{
    const struct object *object = linking->object;
    const Elf64_Sym *function = object->symbols;
    while (ELF64_ST_TYPE(function->st_info) != STT_FUNC || function->st_shndx != section ||
           function->st_value != offset)
        if (++function == object->symbols + object->symbol_count)
            abort();
    for (size_t i = 0; i < linking->count; i++)
        if (linking->placed[i].function == function)
            return linking->placed[i].at;
    struct linked *out = &linking->out;
    struct placed *placed = &linking->placed[linking->count++];
    *placed = (struct placed){function, out->length};
    out->length += function->st_size / INSTRUCTION;
    out->code = reallocate(out->code, out->length * INSTRUCTION);
    memcpy(out->code + placed->at, object->image + object->sections[section].sh_offset + offset,
           function->st_size);
    add_records(object, placed, 0, INSTRUCTION, &out->functions);
    add_records(object, placed, 1, INSTRUCTION, &out->lines);
    add_records(object, placed, 2, 1, &out->fields);
    return placed->at;
}

static const Elf64_Sym *symbol_at(const struct object *object, size_t section, size_t offset)
{
    for (size_t i = 0; i < object->section_count; i++) {
        const Elf64_Shdr *list = &object->sections[i];
        if (list->sh_type != SHT_REL || list->sh_info != section)
            continue;
        const Elf64_Rel *each = (const void *)(object->image + list->sh_offset);
        for (size_t left = list->sh_size / sizeof *each; left--; each++)
            if (each->r_offset == offset)
                return &object->symbols[ELF64_R_SYM(each->r_info)];
    }
    return NULL;
}

/* Of a function, or else of a structure. */
static uint32_t id_in_kernel(struct linking *linking, const Elf64_Sym *symbol, const char *name)
{
    uint32_t *known = &linking->ids[symbol - linking->object->symbols];
    if (!*known)
        *known = 1 + (btf_find(linking->kernel, BTF_KIND_FUNC, name)
                          ?: btf_find(linking->kernel, BTF_KIND_STRUCT, name));
    return *known - 1;
}

static void point_at_function(struct linking *linking, size_t at, size_t section, size_t offset)
{
    size_t target = place(linking, section, offset); /* which moves the code */
    linking->out.code[at].imm = target - at - 1;
}

/* `at` is the instruction's place in the program, and `offset` in its section. */
static void relocate(struct linking *linking, size_t at, size_t section, size_t offset)
{
    struct object *object = linking->object;
    struct bpf_insn *code = linking->out.code + at;
    bool calls = code->code == (BPF_JMP | BPF_CALL) && code->src_reg == BPF_PSEUDO_CALL;
    if (!calls && code->code != (BPF_LD | BPF_IMM | BPF_DW))
        return;
    const Elf64_Sym *symbol = symbol_at(object, section, offset);
    if (calls && (!symbol || symbol->st_shndx))
        return point_at_function(linking, at, symbol ? symbol->st_shndx : section,
                                 (symbol ? symbol->st_value : offset) + (code->imm + 1) * INSTRUCTION);
    if (!symbol)
        return;
    const char *name = object->symbol_names + symbol->st_name;
    const Elf64_Shdr *home = &object->sections[symbol->st_shndx];
    struct map *variables = object_map(object, object->section_names + home->sh_name);
    if (!symbol->st_shndx) { /* the kernel's, which may lack it; an address stands for its id */
        uint32_t id = id_in_kernel(linking, symbol, name);
        code->src_reg = id && calls ? BPF_PSEUDO_KFUNC_CALL : 0;
        code->imm = !id && calls ? NO_SUCH_HELPER : id;
    } else if (home->sh_flags & SHF_EXECINSTR) {
        code->src_reg = BPF_PSEUDO_FUNC;
        point_at_function(linking, at, symbol->st_shndx, symbol->st_value + code->imm);
    } else if (variables) {
        code->src_reg = BPF_PSEUDO_MAP_VALUE;
        code[1].imm = code->imm + symbol->st_value;
        code->imm = variables->fd;
    } else {
        code->src_reg = BPF_PSEUDO_MAP_FD;
        code->imm = object_map(object, name)->fd;
    }
}

static int by_type(const void *one, const void *other)
{
    const struct bpf_core_relo *first = one, *second = other;
    return (int)first->type_id - (int)second->type_id;
}

struct linked link_program(struct object *object, const struct program *program,
                           const struct btf *kernel)
{
    struct linking linking = {.object = object, .kernel = kernel};
    linking.placed = allocate(object->symbol_count * sizeof *linking.placed);
    linking.ids = allocate(object->symbol_count * sizeof *linking.ids);
    place(&linking, program->symbol->st_shndx, program->symbol->st_value);
    for (size_t i = 0; i < linking.count; i++) {
        const Elf64_Sym *function = linking.placed[i].function;
        for (size_t n = 0; n < function->st_size / INSTRUCTION; n++)
            relocate(&linking, linking.placed[i].at + n, function->st_shndx,
                     function->st_value + n * INSTRUCTION);
    }
    free(linking.placed);
    free(linking.ids);
    /* The kernel searches all its types for each of ours, and remembers only a few. */
    qsort(linking.out.fields.bytes, linking.out.fields.count, linking.out.fields.size, by_type);
    return linking.out;
}

void linked_free(struct linked *linked)
{
    free(linked->code);
    free(linked->functions.bytes);
    free(linked->lines.bytes);
    free(linked->fields.bytes);
}
