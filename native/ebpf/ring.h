/* Reads the ring that the BPF programs write. helper/brake.h keeps it from filling.
 *
 * State: the mapped ring, which one thread drains.
 */
#pragma once

#include "core/base.h"
#include "ebpf/programs/records.h"

struct reading { /* what is left of a record */
    const char *at, *end;
};

typedef void record_taker(const struct record *record, struct reading reading);

void ring_start(record_taker *taker);
struct settings *ring_settings(void);
int ring_descriptor(void);
bool ring_follow(pid_t host_pid); /* false if it was followed already */
void ring_unfollow(pid_t host_pid);
void record_gap(uint64_t count, const char *reason); /* none for a count of 0 */
void ring_drain(void);
void ring_count_misses(void);
