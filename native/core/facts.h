/* What a file is, and what the kernel calls it. No state. */
#pragma once

#include "core/base.h"

struct identity {
    uint64_t device, inode;
};

struct facts {
    struct identity id;
    uint64_t mount, size, special; /* `special` is the device that a device file stands for */
    int64_t changed_ns, born_ns;
    uint32_t mode, links;
    bool mount_root;
};

bool same_file(struct identity a, struct identity b);
bool facts_of(int folder, const char *name, struct facts *facts);
bool name_of(int fd, char *into, size_t size);
int open_plainly(int folder, const char *name, uint64_t flags, uint64_t mode, uint64_t resolve);
bool ordinary_filesystem(const struct statfs *filesystem);
bool harmless_device(const struct facts *facts);
