/* The C library, memory, time and fatal errors. No state. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct words {
    char *bytes; /* a zero byte follows them */
    size_t size;
};

_Noreturn void die(const char *what);
void *reallocate(void *old, size_t size);
void *allocate(size_t size);
int64_t now_ns(clockid_t clock);
struct words read_to_end(int fd); /* and closes it */
