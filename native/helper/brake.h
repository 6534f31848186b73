/* Freezes the run while its collector is behind, since a BPF program can't wait for room in the
 * ring. It is here because only root's thread can be sure of a turn, however busy the run is.
 *
 * State: the ring's two positions, and the run's cgroup. Its thread only reads them.
 */
#pragma once

#include "core/base.h"

bool brake_start(int ring, uint64_t capacity);
bool brake_aim(int cgroup); /* before brake_start, and whenever the run gets another */
