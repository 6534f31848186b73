/* Who started the helper, and which processes and mounts are theirs. All of it is asked of the
 * kernel. Everything is root's.
 *
 * State: `caller`, which changes only if root names a user before the run starts.
 */
#pragma once

#include "core/base.h"

struct caller {
    uid_t uid;
    gid_t gid;
    pid_t pid;
    bool by_root; /* root started the helper, for itself or for the user who ran sudo */
};
extern const struct caller *const caller;

const char *caller_admit(int socket); /* what failed, with the reason in errno; or NULL */
void caller_become(uid_t uid, gid_t gid);
struct words proc_read(pid_t pid, const char *entry);
bool caller_owns_process(pid_t pid);
bool caller_owns_mount(pid_t pid, int handle);
