/* What the supervisor knows of the microVM that native/machine sets up around it. No state. */
#pragma once

#define MACHINE_USERS 63           /* the launcher's descriptor of the workload's user namespace */
#define MACHINE_GATEWAY 0xc0000235 /* 192.0.2.53, at which containers too reach the gateway */
#define MACHINE_LIVE "/live"       /* the host's files, of which the kernel may hold back writes */
