#include "core/base.h"

_Noreturn void die(const char *what)
{
    dprintf(2, "%s: %s\n", what, strerror(errno));
    _exit(125);
}

void *reallocate(void *old, size_t size)
{
    void *memory = realloc(old, size ?: 1);
    if (!memory)
        die("out of memory");
    return memory;
}

void *allocate(size_t size)
{
    return memset(reallocate(NULL, size), 0, size);
}

int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

struct words read_to_end(int fd)
{
    struct words words = {0};
    size_t capacity = 0;
    for (ssize_t got = 1; got > 0; words.size += got > 0 ? got : 0) {
        if (words.size == capacity)
            words.bytes = reallocate(words.bytes, (capacity = capacity * 4 + 4096) + 1);
        got = pread(fd, words.bytes + words.size, capacity - words.size, words.size);
    }
    words.bytes[words.size] = 0;
    close(fd);
    return words;
}
