/* The namespaces that make the workload's root less than the kernel's. It owns the user, network,
 * mount, IPC, host name and cgroup namespaces, and has every right in those. It has none over BPF,
 * modules or devices, can't leave its cgroup, and sees no process of ours but the launcher, which
 * stays outside its user namespace. No state.
 */
#pragma once

#include "core/base.h"

void namespaces_start(void); /* makes the first two, and enters the network */
_Noreturn void namespaces_enclose(char **launcher); /* the supervisor's wrapper */
