/* Hashes programs. A record comes too late for a file that is run and then changed or removed, so
 * on each mount that the run can write, the helper holds an exec until its file has been hashed.
 *
 * State: the hashes that were taken ahead. It belongs to the collector's loop, which takes records
 * in order; another thread must not touch it.
 */
#pragma once

#include "core/tasks.h"
#include "ebpf/programs/records.h"

bool hashes_start(void);
void hash_ahead(int fd);
bool hashes_serve(void);
bool hash_spot(const struct task *task, const struct spot *spot, const char *path, char hex[65]);
