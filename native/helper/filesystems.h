/* Has the kernel call fsnotify for acts on a filesystem of the run's, so that the programs of
 * ebpf/programs/witness.h see them. The marks only ignore: no event is ever made, for anyone.
 *
 * State: a fanotify group, for the one kind of mark that the group of execs.h can't have.
 */
#pragma once

#include "core/base.h"

bool filesystems_heed(int handle);
