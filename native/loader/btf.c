#include "loader/btf.h"

#include <sys/mman.h>

static int kind_of(const struct btf_type *type)
{
    return BTF_INFO_KIND(type->info);
}

static size_t length_of(const struct btf_type *type)
{
    /* The bytes that follow a type, and those for each of its members. */
    static const struct {
        uint8_t once, each;
    } more[32] = {
        [BTF_KIND_INT] = {4, 0},      [BTF_KIND_ARRAY] = {12, 0},   [BTF_KIND_STRUCT] = {0, 12},
        [BTF_KIND_UNION] = {0, 12},   [BTF_KIND_ENUM] = {0, 8},     [BTF_KIND_FUNC_PROTO] = {0, 8},
        [BTF_KIND_VAR] = {4, 0},      [BTF_KIND_DATASEC] = {0, 12}, [BTF_KIND_DECL_TAG] = {4, 0},
        [BTF_KIND_ENUM64] = {0, 12},
    };
    int kind = kind_of(type);
    return sizeof *type + more[kind].once + more[kind].each * BTF_INFO_VLEN(type->info);
}

struct btf btf_index(const void *bytes)
{
    const struct btf_header *header = bytes;
    size_t most = header->type_len / sizeof(struct btf_type) + 1;
    struct btf btf = {header, reallocate(NULL, most * sizeof *btf.types), 1};
    const char *at = (const char *)bytes + header->hdr_len + header->type_off;
    for (const char *end = at + header->type_len; at < end; at += length_of((const void *)at))
        btf.types[btf.count++] = (const void *)at;
    return btf;
}

bool btf_of_kernel(struct btf *btf)
{
    struct stat status;
    int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY);
    if (fd < 0 || fstat(fd, &status))
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0); /* since Linux 6.16 */
    if (bytes != MAP_FAILED) {
        close(fd);
    } else {
        struct words whole = read_to_end(fd);
        if (whole.size != (size_t)status.st_size)
            return false;
        bytes = whole.bytes;
    }
    *btf = btf_index(bytes);
    return true;
}

const char *btf_name(const struct btf *btf, uint32_t offset)
{
    return (const char *)btf->header + btf->header->hdr_len + btf->header->str_off + offset;
}

uint32_t btf_find(const struct btf *btf, int kind, const char *name)
{
    for (uint32_t id = 1; id < btf->count; id++)
        if (kind_of(btf->types[id]) == kind && !strcmp(btf_name(btf, btf->types[id]->name_off), name))
            return id;
    return 0;
}

/* What is behind variables, typedefs and qualifiers. */
const struct btf_type *btf_resolve(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf->types[id];
    int kind = kind_of(type);
    bool stands_for_another =
        kind == BTF_KIND_VAR || (kind >= BTF_KIND_TYPEDEF && kind <= BTF_KIND_RESTRICT);
    return stands_for_another ? btf_resolve(btf, type->type) : type;
}

uint32_t btf_size(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf_resolve(btf, id);
    const struct btf_array *array = (const void *)(type + 1);
    if (kind_of(type) == BTF_KIND_ARRAY)
        return array->nelems * btf_size(btf, array->type);
    return kind_of(type) == BTF_KIND_PTR ? 8 : type->size;
}

/* The kernel refuses what a compiler leaves for a linker to finish, and no program needs it. Each
 * such type becomes a plain pointer, so that the others keep their ids. */
struct words btf_for_kernel(const struct btf *btf)
{
    static const struct btf_type pointer = {.info = BTF_KIND_PTR << 24};
    struct btf_header *header = allocate(sizeof *header + btf->header->type_len + btf->header->str_len);
    char *start = (char *)(header + 1), *at = start;
    for (uint32_t id = 1; id < btf->count; id++) {
        const struct btf_type *type = btf->types[id];
        int kind = kind_of(type);
        if (kind == BTF_KIND_VAR || kind == BTF_KIND_DATASEC ||
            (kind == BTF_KIND_FUNC && BTF_INFO_VLEN(type->info) == BTF_FUNC_EXTERN))
            type = &pointer;
        at = mempcpy(at, type, length_of(type));
    }
    *header = (struct btf_header){.magic = BTF_MAGIC, .version = BTF_VERSION,
                                  .hdr_len = sizeof *header, .type_len = at - start,
                                  .str_off = at - start, .str_len = btf->header->str_len};
    at = mempcpy(at, btf_name(btf, 0), header->str_len);
    return (struct words){(char *)header, at - (char *)header};
}
