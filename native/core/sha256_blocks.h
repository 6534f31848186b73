/* SHA-256's compression function (FIPS 180-4). It needs no C library, and the recorder's library
 * shares it. State: whether the processor has instructions for it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

extern const uint32_t SHA256_START[8];

void sha256_blocks(uint32_t state[8], const unsigned char *data, size_t blocks);
void sha256_blocks_portably(uint32_t state[8], const unsigned char *data, size_t blocks);
