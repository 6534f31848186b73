/* SHA-256 (FIPS 180-4). No state. */
#pragma once

#include "core/facts.h"

struct identity digest_of(const void *bytes, size_t length);
bool sha256_of(int fd, char hex[65]);
bool sha256_of_start(int fd, uint64_t most, char hex[65]);
