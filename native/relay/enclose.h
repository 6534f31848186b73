/* Does inside gVisor what bubblewrap does outside it: puts the supervisor's launcher in namespaces
 * from which neither the supervisor nor the relay can be seen, signalled or traced.
 *
 *     relay enclose UID GID TASKS [TARGET LINK]... -- COMMAND...
 *
 * gVisor has one real user here, its root, since one user owns all the files that it is given. The
 * new user namespace shows that one under the ids that the user has on the host.
 *
 * State: none. This is a process of its own.
 */
#pragma once

#include "core/base.h"

_Noreturn void enclose_main(char **argv);
