#include "ledger/tree.h"

#include "core/sha256_blocks.h"

/* Most messages fit the buffer, and are hashed in one go. */
struct hash {
    uint32_t state[8];
    uint64_t total;
    size_t used;
    unsigned char buffer[512 + 128];
};

static inline void begin(struct hash *hash)
{
    __builtin_memcpy(hash->state, SHA256_START, sizeof hash->state);
    hash->total = hash->used = 0;
}

static inline void add(struct hash *hash, const void *bytes, size_t size)
{
    hash->total += size;
    for (size_t room; size > (room = 512 - hash->used); size -= room, hash->used = 0) {
        __builtin_memcpy(hash->buffer + hash->used, bytes, room);
        sha256_blocks(hash->state, hash->buffer, 512 / 64);
        bytes = (const char *)bytes + room;
    }
    __builtin_memcpy(hash->buffer + hash->used, bytes, size);
    hash->used += size;
}

static inline void end(struct hash *hash, unsigned char digest[32])
{
    size_t blocks = (hash->used + 8) / 64 + 1;
    __builtin_memset(hash->buffer + hash->used, 0, 72);
    hash->buffer[hash->used] = 0x80;
    uint64_t bits = __builtin_bswap64(hash->total * 8);
    __builtin_memcpy(hash->buffer + 64 * blocks - 8, &bits, 8);
    sha256_blocks(hash->state, hash->buffer, blocks);
    for (int i = 0; i < 8; i++)
        hash->state[i] = __builtin_bswap32(hash->state[i]);
    __builtin_memcpy(digest, hash->state, 32);
}

static inline void in_hex(char *restrict into, const unsigned char *restrict bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char high = bytes[i] >> 4, low = bytes[i] & 15;
        into[2 * i] = high + (high < 10 ? '0' : 'a' - 10);
        into[2 * i + 1] = low + (low < 10 ? '0' : 'a' - 10);
    }
}

static void commit(char commitment[64], const unsigned char seed[32], const char salt[32],
                   const unsigned char *private, size_t size)
{
    struct hash hash;
    unsigned char digest[32];
    char private_salt[32];
    begin(&hash);
    add(&hash, seed, 32);
    add(&hash, salt, 32);
    end(&hash, digest);
    in_hex(private_salt, digest, 16);
    begin(&hash);
    add(&hash, private_salt, 32);
    add(&hash, private, size);
    end(&hash, digest);
    in_hex(commitment, digest, 32);
}

static void hash_leaf(unsigned char leaf[32], const unsigned char seed[32],
                      const unsigned char raw_salt[16], const unsigned char *line, size_t size)
{
    struct hash hash;
    char salt[32], commitment[64];
    in_hex(salt, raw_salt, 16);
    begin(&hash);
    add(&hash, "\0", 1);
    add(&hash, salt, 32);
    const unsigned char *tab = __builtin_memchr(line, '\t', size);
    add(&hash, line, tab ? (size_t)(tab - line) : size);
    if (tab) {
        commit(commitment, seed, salt, tab + 1, line + size - tab - 1);
        add(&hash, "}", 1);
        add(&hash, commitment, 64);
    }
    end(&hash, leaf);
}

static void join(const unsigned char left[32], unsigned char right[32])
{
    struct hash hash;
    begin(&hash);
    add(&hash, "\1", 1);
    add(&hash, left, 32);
    add(&hash, right, 32);
    end(&hash, right);
}

size_t tree_extend(unsigned char peaks[64][32], uint64_t leaves, const unsigned char seed[32],
                   const unsigned char *salts, size_t count, const unsigned char *lines, size_t size,
                   unsigned char *marks)
{
    size_t taken = 0;
    for (const unsigned char *past = lines + size, *newline;
         taken < count && (newline = __builtin_memchr(lines, '\n', past - lines));
         lines = newline + 1, taken++, leaves++) {
        unsigned char node[32];
        hash_leaf(node, seed, salts + 16 * taken, lines, newline - lines);
        marks[taken] = node[0];
        int height = 0;
        for (; leaves >> height & 1; height++)
            join(peaks[height], node);
        __builtin_memcpy(peaks[height], node, 32);
    }
    return taken;
}
