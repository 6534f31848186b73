/* Captures what leaves descriptors 1 and 2: the head as it comes, the tail when a program ends.
 *
 * State: the streams in each `struct process`. A second thread needs a lock for each process.
 */
#pragma once

#include "core/act.h"

#define OUTPUT_HEAD (1024 * 1024)
#define OUTPUT_CHUNK (64 * 1024)

bool is_output(int fd);
void output_lose(struct process *process, int fd, uint64_t size);
void output_take(struct process *process, int fd, const char *bytes, size_t size);
void output_skip(struct process *process, int fd, uint64_t size);
void output_close(struct process *process, bool exited);
void output_aliased(struct task *task, int fd);
enum course output_duplicate(struct task *task);
void output_opened(struct task *task, const struct facts *opened);
void output_vector(struct task *task, int fd, uint64_t list, uint64_t count, uint64_t size);
void output_memory(struct task *task, int fd, uint64_t address, uint64_t size);
void output_file(struct task *task, int fd, int file, uint64_t offset, uint64_t size);
int output_argument(long number);
