/* Copies what a program gives to OpenSSL and gets from it. Read by elsewhere/from_openssl.py. */
#include "ebpf/programs/scope.h"

#define SMALL 1024
#define LARGE 16384 /* a TLS record's most */

enum { WROTE, READ_BACK, FREED };

struct piece {
    u64 time_ns, session;
    u32 pid, way, length;
    u32 lost; /* pieces so far, so that the reader knows where a stream has a hole */
};

struct call {
    u64 session, buffer, length_at;
    u32 way;
};

struct {
    NUMBER(type, BPF_MAP_TYPE_HASH);
    NUMBER(max_entries, 4096);
    NUMBER(key_size, 8);
    NUMBER(value_size, sizeof(struct call));
} calls SEC(".maps"); /* those under way, by task */

struct {
    NUMBER(type, BPF_MAP_TYPE_ARRAY);
    NUMBER(max_entries, 1);
    NUMBER(key_size, 4);
    NUMBER(value_size, 4);
} lost SEC(".maps");

struct {
    NUMBER(type, BPF_MAP_TYPE_RINGBUF);
    NUMBER(max_entries, 16 << 20);
} pieces SEC(".maps");

/* Another task may run between two instructions of a uprobe's program, so a buffer for each
 * processor won't do, and each piece is written straight into the ring. */
HELPER(131, void *, reserve, void *ring, u64 size, u64 flags);
HELPER(132, void, commit, void *data, u64 flags);
HELPER(133, void, discard, void *data, u64 flags);

/* The registers as a uprobe gets them, whose order is part of the kernel's interface. */
#ifdef __TARGET_x86_64
enum { FIRST = 14, SECOND = 13, FOURTH = 11, RESULT = 10 };
#else
enum { FIRST = 0, SECOND = 1, FOURTH = 3, RESULT = 0 };
#endif

struct copying {
    struct piece head;
    u64 from, left;
};

INLINE bool is_watched(void)
{
    if (!in_cgroup())
        return false;
    struct settings *set = the_settings();
    return set && is_followed(set);
}

INLINE void lose(void)
{
    u32 *count = bpf_map_lookup_elem(&lost, &(u32){0});
    if (count)
        __sync_fetch_and_add(count, 1);
}

INLINE long send(struct copying *copying, u32 room)
{
    u64 length = copying->left;
    OPAQUE(length);
    if (length > room)
        length = room;
    u32 *count = bpf_map_lookup_elem(&lost, &(u32){0});
    struct piece *piece = count ? reserve(&pieces, sizeof *piece + room, 0) : NULL;
    if (!piece) {
        lose();
        return 1;
    }
    *piece = copying->head;
    piece->length = length;
    piece->lost = *count;
    if (bpf_probe_read_user(piece + 1, length, (void *)copying->from)) {
        discard(piece, 0);
        lose();
        return 1;
    }
    commit(piece, 0);
    copying->from += length;
    copying->left -= length;
    return !copying->left;
}

static long send_next(u32 index, struct copying *copying)
{
    (void)index;
    return copying->left > SMALL ? send(copying, LARGE) : send(copying, SMALL);
}

INLINE void copy(u64 session, u32 way, u64 from, u64 length)
{
    struct settings *set = the_settings();
    u32 pid = number_of((u64)READ(current_task(), group_leader), set ? set->depth : 0);
    struct copying copying = {{bpf_ktime_get_ns(), session, pid, way, 0, 0}, from, length};
    bpf_loop(1 << 17, send_next, &copying, 0);
}

INLINE int enter(const u64 *registers, u32 way, u64 length_at)
{
    if (!is_watched())
        return 0;
    struct call call = {0};
    call.session = registers[FIRST];
    call.buffer = registers[SECOND];
    call.length_at = length_at;
    call.way = way;
    if (bpf_map_update_elem(&calls, &(u64){bpf_get_current_task()}, &call, 0))
        lose();
    return 0;
}

SEC("uprobe") int SSL_write(const u64 *r) { return enter(r, WROTE, 0); }
SEC("uprobe") int SSL_read(const u64 *r) { return enter(r, READ_BACK, 0); }
SEC("uprobe") int SSL_write_ex(const u64 *r) { return enter(r, WROTE, r[FOURTH]); }
SEC("uprobe") int SSL_read_ex(const u64 *r) { return enter(r, READ_BACK, r[FOURTH]); }

SEC("uprobe") int SSL_free(const u64 *registers)
{
    if (is_watched())
        copy(registers[FIRST], FREED, 0, 0);
    return 0;
}

/* Only now is it known how much of the buffer was used. */
SEC("uretprobe") int returned(const u64 *registers)
{
    if (!in_cgroup())
        return 0;
    u64 task = bpf_get_current_task();
    struct call *found = bpf_map_lookup_elem(&calls, &task);
    if (!found)
        return 0;
    struct call call = *found;
    bpf_map_delete_elem(&calls, &task);
    s32 result = (s32)registers[RESULT];
    u64 length = (u32)result;
    if (result <= 0)
        return 0;
    if (call.length_at && bpf_probe_read_user(&length, sizeof length, (void *)call.length_at))
        lose();
    else if (length)
        copy(call.session, call.way, call.buffer, length);
    return 0;
}
