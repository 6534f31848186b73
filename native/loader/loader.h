/* Puts an object's programs in the kernel, and attaches them where their sections say.
 *
 * A function that fails leaves the reason in errno. Those that attach return a descriptor, and the
 * program runs until that is closed.
 *
 * State: the kernel's types, read at the first load. One thread loads at a time.
 */
#pragma once

#include "loader/object.h"

bool object_load(struct object *object, char *log, size_t size); /* the log is the verifier's end */
bool kernel_has_function(const char *name);
bool program_has_hook(const struct program *program); /* in this kernel */
bool program_is_for_cgroup(const struct program *program);
int program_attach(const struct program *program);
int program_attach_cgroup(const struct program *program, int cgroup);
int program_attach_uprobe(const struct program *program, int file, uint64_t offset, pid_t pid);
uint64_t program_misses(const struct program *program);
