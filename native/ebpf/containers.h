/* What the eBPF sensor does for containers, in a microVM. State: a socket that tells of addresses. */
#pragma once

#include "core/tasks.h"

void containers_start(void);
void containers_follow_networks(void); /* those among them are not steered to the gateway */
void containers_take_request(const struct task *task, const char *text, size_t size);
