/* Writes events as MessagePack maps that the recorder decodes straight into its event types.
 *
 * A frame is four 32-bit numbers (type, a, b, c). An EVENTS frame is followed by `a` bytes: one
 * array of events. Writing blocks while the recorder is behind, and the workload waits with us.
 *
 * State: the batch that is being written. A second thread needs a lock from event_begin to
 * event_end, and from events_frame to the last events_send after it; or a batch of its own.
 */
#pragma once

#include "core/tasks.h"

enum frame { EVENTS, READY, SYNCED, STOPPED, DONE, TOLD, EXITING };

size_t whole_characters(const char *bytes, size_t length);
void event_bytes(const char *key, const char *bytes, size_t length);
void event_binary(const char *key, const char *bytes, size_t length);
void event_text(const char *key, const char *text);
void event_unsigned(const char *key, uint64_t value);
void event_number(const char *key, int64_t value);
void event_flag(const char *key, bool value);
void event_list(const char *key, uint32_t items);
void events_set_time(int64_t time_ns);
int64_t events_time(void);
void event_begin(const char *kind, const struct process *process);
void event_outer(pid_t pid);
void event_end(void);
void events_send(const void *bytes, size_t size);
void events_flush(void);
void events_frame(enum frame type, int32_t a, int32_t b, int32_t c);
int events_patience_ms(void);
void event_words(const char *key, struct words words);
