/* Hashes stored lines into a run's Merkle tree, as docs/reference/evidence.md defines it. Part of
 * the library that the recorder loads. No state: the tree is the caller's.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The tree has `leaves`, and in `peaks` a complete subtree for each bit that is set in that number.
 * Takes up to `count` lines, and 16 bytes of `salts` for each. Leaves the first byte of each leaf
 * hash in `marks`, and returns how many lines there were. */
size_t tree_extend(unsigned char peaks[64][32], uint64_t leaves, const unsigned char seed[32],
                   const unsigned char *salts, size_t count, const unsigned char *lines, size_t size,
                   unsigned char *marks);
