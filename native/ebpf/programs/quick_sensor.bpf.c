/* The same sensor, for a kernel in which it may read memory with plain loads: Linux 6.2 or later. */
#define PLAIN_LOADS
#include "ebpf/programs/sensor.bpf.c"
