#include "core/events.h"

#include <poll.h>

#include "core/kernel.h"
#include "core/run.h"
#include "core/spec.h"

#define BATCH_BYTES (192 * 1024)
#define BATCH_MS 40
#define HEADER (16 + 5)

static unsigned char *buffer;
static size_t used = HEADER, capacity, map_at;
static uint32_t count;
static int64_t first_ns, act_ns;

static unsigned char *room(size_t size)
{
    if (used + size > capacity)
        buffer = reallocate(buffer, capacity = used + size + BATCH_BYTES);
    return buffer + used;
}

static void put_big_endian(unsigned char *at, unsigned char tag, uint64_t value, int bytes)
{
    *at = tag;
    for (int i = bytes; i; i--, value >>= 8)
        at[i] = value;
}

static void put(unsigned char tag, uint64_t value, int bytes)
{
    put_big_endian(room(9), tag, value, bytes);
    used += 1 + bytes;
}

/* A NULL key is for an item of a list. */
static void put_key(const char *key)
{
    if (!key)
        return;
    size_t length = strlen(key);
    put(0xa0 | length, 0, 0);
    memcpy(room(length), key, length);
    used += length;
    buffer[map_at + 2]++;
}

/* The length of the UTF-8 character at `at`: 0 if there is none, -1 if it is cut short. */
static int character(const unsigned char *at, size_t left)
{
    int length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
    unsigned char low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned char high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xbf) {
        if ((size_t)i == left)
            return -1;
        if (at[i] < low || at[i] > high)
            return 0;
    }
    return length;
}

size_t whole_characters(const char *bytes, size_t length)
{
    for (size_t back = 1; back <= 3 && back <= length; back++)
        if (character((const unsigned char *)bytes + length - back, back) < 0)
            return length - back;
    return length;
}

/* As firsthand.text.from_bytes: a byte that is not UTF-8 becomes U+EF00 plus its value, and so
 * does each byte of a real character from U+EF80 to U+EFFF. */
void event_bytes(const char *key, const char *bytes, size_t length)
{
    put_key(key);
    unsigned char *start = room(5 + 3 * length), *out = start + 5;
    for (const unsigned char *at = (const unsigned char *)bytes, *end = at + length; at < end;) {
        if (*at < 0x80) {
            *out++ = *at++;
            continue;
        }
        int size = character(at, end - at);
        if (size > 0 && !(at[0] == 0xee && at[1] >= 0xbe)) {
            while (size--)
                *out++ = *at++;
        } else {
            *out++ = 0xee;
            *out++ = 0xbc | *at >> 6;
            *out++ = 0x80 | (*at++ & 0x3f);
        }
    }
    put_big_endian(start, 0xdb, out - start - 5, 4);
    used += out - start;
}

void event_binary(const char *key, const char *bytes, size_t length)
{
    put_key(key);
    put(0xc6, length, 4);
    memcpy(room(length), bytes, length);
    used += length;
}

void event_text(const char *key, const char *text)
{
    event_bytes(key, text, strlen(text));
}

void event_unsigned(const char *key, uint64_t value)
{
    put_key(key);
    if (value < 0x80)
        put(value, 0, 0);
    else
        put(0xcf, value, 8);
}

void event_number(const char *key, int64_t value)
{
    put_key(key);
    put(0xd3, value, 8);
}

void event_flag(const char *key, bool value)
{
    if (!value)
        return;
    put_key(key);
    put(0xc3, 0, 0);
}

void event_list(const char *key, uint32_t items)
{
    put_key(key);
    put(0xdd, items, 4);
}

/* When the act happened that is being recorded; 0 for now. */
void events_set_time(int64_t time_ns)
{
    act_ns = time_ns;
}

int64_t events_time(void)
{
    return act_ns;
}

void event_begin(const char *kind, const struct process *process)
{
    if (!count++)
        first_ns = now_ns(CLOCK_MONOTONIC);
    map_at = used;
    put(0xde, 0, 2);
    event_text("kind", kind);
    event_number("time_ns", act_ns ?: now_ns(CLOCK_REALTIME));
    event_unsigned("process", process->program);
    event_unsigned("pid", process->pid);
}

/* gVisor's trace points know a process by the pid that we know it by. */
void event_outer(pid_t pid)
{
    if (kernel->has_trace_points)
        event_unsigned("outer", pid);
}

void event_end(void)
{
    if (used >= BATCH_BYTES)
        events_flush();
}

void events_send(const void *bytes, size_t size)
{
    while (size) {
        ssize_t sent = write(spec->events, bytes, size);
        if (sent >= 0) {
            bytes = (const char *)bytes + sent;
            size -= sent;
            continue;
        }
        struct pollfd waits[] = {{spec->events, POLLOUT, 0}, {spec->control, POLLRDHUP, 0}};
        if (errno != EAGAIN || (poll(waits, COUNT(waits), 100) > 0 && waits[1].revents))
            _exit(125); /* the recorder has died */
        run_heed_kill();
    }
}

void events_flush(void)
{
    if (!count)
        return;
    memcpy(buffer, (int32_t[]){EVENTS, used - 16, 0, 0}, 16);
    put_big_endian(buffer + 16, 0xdd, count, 4);
    events_send(buffer, used);
    used = HEADER;
    count = 0;
}

void events_frame(enum frame type, int32_t a, int32_t b, int32_t c)
{
    events_flush();
    events_send((int32_t[]){type, a, b, c}, 16);
}

/* Sends what has waited long enough, and tells how long the caller may sleep. */
int events_patience_ms(void)
{
    if (!count)
        return -1;
    int64_t left = BATCH_MS - (now_ns(CLOCK_MONOTONIC) - first_ns) / 1000000;
    if (left > 0)
        return left;
    events_flush();
    return -1;
}

void event_words(const char *key, struct words words)
{
    uint32_t count = 0;
    for (char *at = words.bytes; at < words.bytes + words.size; at += strlen(at) + 1)
        count++;
    event_list(key, count);
    for (char *at = words.bytes; count--; at += strlen(at) + 1)
        event_text(NULL, at);
}
