#include "core/sha256.h"

#include "core/sha256_blocks.h"

/* Takes the last `size` bytes of a message of `total`. They leave the state as the digest. */
static void finish(uint32_t state[8], const unsigned char *data, size_t size, uint64_t total)
{
    sha256_blocks(state, data, size / 64);
    unsigned char end[128] = {0};
    size_t rest = size % 64, blocks = rest < 56 ? 1 : 2;
    memcpy(end, data + size - rest, rest);
    end[rest] = 0x80;
    memcpy(end + 64 * blocks - 8, &(uint64_t){__builtin_bswap64(total * 8)}, 8);
    sha256_blocks_portably(state, end, blocks); /* so that every test tries it too */
}

/* A key for a table, from bytes that the workload may have chosen. */
struct identity digest_of(const void *bytes, size_t length)
{
    uint32_t state[8];
    struct identity key;
    memcpy(state, SHA256_START, sizeof state);
    finish(state, bytes, length, length);
    memcpy(&key, state, sizeof key);
    return key;
}

bool sha256_of(int fd, char hex[65])
{
    return sha256_of_start(fd, UINT64_MAX, hex);
}

bool sha256_of_start(int fd, uint64_t most, char hex[65])
{
    static _Thread_local unsigned char data[65536];
    uint32_t state[8];
    memcpy(state, SHA256_START, sizeof state);
    uint64_t total = 0;
    size_t used = 0;
    for (ssize_t got = 1; got && total < most; total += got) {
        size_t room = sizeof data - used;
        if ((got = read(fd, data + used, room < most - total ? room : most - total)) < 0)
            return false;
        if ((used += got) == sizeof data) {
            sha256_blocks(state, data, used / 64);
            used = 0;
        }
    }
    finish(state, data, used, total);
    for (int i = 0; i < 8; i++)
        sprintf(hex + 8 * i, "%08x", state[i]);
    return true;
}
