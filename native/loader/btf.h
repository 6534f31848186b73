/* Reads BTF, the type information of an object or of the running kernel. Both are trusted.
 *
 * No state.
 */
#pragma once

#include <linux/btf.h>

#include "core/base.h"

struct btf {
    const struct btf_header *header;
    const struct btf_type **types; /* by id; 0 is void, and has none */
    uint32_t count;
};

struct btf btf_index(const void *bytes);
bool btf_of_kernel(struct btf *btf);
const char *btf_name(const struct btf *btf, uint32_t offset);
uint32_t btf_find(const struct btf *btf, int kind, const char *name); /* 0 if there is none */
const struct btf_type *btf_resolve(const struct btf *btf, uint32_t id);
uint32_t btf_size(const struct btf *btf, uint32_t id);
struct words btf_for_kernel(const struct btf *btf);
