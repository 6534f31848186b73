/* Opens a path within a root, on a kernel that lacks openat2, as gVisor does. No state. */
#pragma once

#include <stdbool.h>

/* Returns an O_PATH descriptor; `flags` may add O_DIRECTORY. With `follow`, as RESOLVE_IN_ROOT.
 * Without, a link on the way fails with ELOOP or ENOTDIR, and a way above the root with EXDEV. */
int lookup_in_root(int root, const char *path, int flags, bool follow);
