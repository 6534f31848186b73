/* Reads the recorder's request: a file of "key=value" strings, each ending in a zero byte.
 *
 * State: `spec`, constant after spec_read.
 */
#pragma once

#include "core/base.h"

struct spec {
    char **wrapper, **command, **env, **sockets, **wrapper_fds; /* each ends in NULL */
    const char *cwd, *hashes; /* the file in which hashes outlast the run, or NULL */
    int stdio[3], terminal, events, control, lifeline, policy;
    int uid, gid; /* in a microVM, those that the command starts with */
    bool all_syscalls, ptrace_only;
    bool holds_exits; /* see supervisor/exits.h */
    bool lite; /* reads and output need not stop */
    bool collects; /* for the eBPF sensor (native/ebpf). If not, the next line is all -1 */
    int ring, settings, followed, cgroup, helper, execs, notes, relayed, listed;
    bool debuggers; /* are let be, under the eBPF sensor */
    bool witnessed; /* the kernel took the programs of ebpf/programs/witness.h */
    bool watch, everyone; /* nothing is started: `command` has the pids of what is to be watched */
};
extern const struct spec *const spec;

void spec_read(int fd);
char **spec_values(char *text, size_t size, const char *key);
