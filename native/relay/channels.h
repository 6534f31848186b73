/* A channel joins a descriptor here to one in the recorder. Each way has its own window, so that one
 * reader that is slow holds up no other. A channel is gone once both ways have ended.
 *
 * State: the list of channels.
 */
#pragma once

#include <poll.h>

#include "relay/link.h"

enum kind { PIPE, MESSAGES, PTY, CONNECTION };

void channel_add(uint32_t id, int fd, enum kind kind, bool reads, bool writes);
void channel_hear(const struct header *header, const char *data);
size_t channels_count(void);
void channels_watch(struct pollfd *waits, bool draining);
void channels_serve(const struct pollfd *waits, size_t watched);
bool channels_expect_more(void);
void channels_restored(const uint32_t *kept, size_t kept_count);
