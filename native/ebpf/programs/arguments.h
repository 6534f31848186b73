/* Copies what a syscall was given, as it ends: bytes, paths and addresses. */
#pragma once

#include "ebpf/programs/paths.h"

#define HEAD_BYTES (1024 * 1024)
#define TAIL_BYTES (64 * 1024)
#define CHUNK BODY_BYTES
#define FMODE_CREATED 0x100000
#define S_IFSOCK 0140000
#define S_IFCHR 0020000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1

INLINE struct draft *begin(u32 slot, u32 type, const struct thread *thread)
{
    struct draft *d = bpf_map_lookup_elem(&drafts, &slot);
    if (d) {
        d->record = (struct record){.type = type, .tid = thread->tid, .host_pid = thread->host_pid,
                                    .pid = thread->pid, .time_ns = bpf_ktime_get_ns()};
        d->used = d->copies[0] = 0;
    }
    return d;
}

GLOBAL int send(struct draft *d, u32 urgent)
{
    if (!d)
        return 0;
    u64 size = d->used;
    if (size <= sizeof d->body)
        submit(&d->record, sizeof d->record + size, urgent);
    d->used = 0;
    return 0;
}

INLINE long call_number(const struct pt_regs *registers)
{
#ifdef __TARGET_x86_64
    return registers->orig_ax;
#else
    return registers->syscallno;
#endif
}

INLINE void take_arguments(u64 args[6], const struct pt_regs *r)
{
#ifdef __TARGET_x86_64
    args[0] = r->di, args[1] = r->si, args[2] = r->dx;
    args[3] = r->r10, args[4] = r->r8, args[5] = r->r9;
#else
    args[0] = r->orig_x0, args[1] = r->regs[1], args[2] = r->regs[2];
    args[3] = r->regs[3], args[4] = r->regs[4], args[5] = r->regs[5];
#endif
}

INLINE void take_current_call(struct record *record)
{
    struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    record->number = call_number(registers);
    take_arguments(record->args, registers);
}

/* The 32-bit entry point numbers its calls in another way. */
INLINE bool is_foreign(void)
{
#ifdef __TARGET_x86_64
    return bpf_get_current_task_btf()->thread_info.status & 2; /* TS_COMPAT */
#else
    return bpf_get_current_task_btf()->thread_info.flags & 1 << 22; /* TIF_32BIT */
#endif
}

INLINE u64 argument(const struct draft *d, u64 position, u64 otherwise)
{
    OPAQUE(position);
    return position < 6 ? d->record.args[position] : otherwise;
}

INLINE u64 user_word(u64 address)
{
    u64 word;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

/* Bytes */

/* Output gives way to acts: in a ring that is nearly full only its length is kept. */
static long copy_chunk(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    u64 size = d->left;
    if (!size)
        return 1;
    bool crowded = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
                   bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3;
    if ((crowded && size > 256) || (turn * CHUNK >= HEAD_BYTES && size > TAIL_BYTES)) {
        size -= crowded ? 0 : TAIL_BYTES;
    } else {
        OPAQUE(size);
        if (size > CHUNK)
            size = CHUNK;
        d->used = bpf_probe_read_user(d->body, size, (void *)d->from) ? 0 : size;
    }
    d->record.result = size;
    d->from += size;
    d->left -= size;
    send(d, false);
    return 0;
}

GLOBAL int copy_bytes(struct draft *d, u64 from, u64 size)
{
    if (!d)
        return 0;
    struct draft *context = d;
    d->from = from;
    d->left = size;
    bpf_loop(1024, copy_chunk, &context, 0);
    return 0;
}

static long copy_piece(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    u64 piece = d->list + 16 * (u64)turn, size = user_word(piece + 8);
    if (size > d->x)
        size = d->x;
    d->x -= size;
    copy_bytes(d, user_word(piece), size);
    return !d->x;
}

/* Sends what a call wrote from a buffer or, if `count` is not 0, from so many iovecs. */
GLOBAL int send_output(struct draft *d, u64 from, u32 count, u64 size)
{
    if (!d)
        return 0;
    struct draft *context = d;
    s64 result = d->record.result;
    s32 number = d->record.number;
    d->record.type = RECORD_BYTES;
    d->record.number = d->record.args[0];
    d->list = from;
    d->x = count ? size : 0;
    if (count)
        bpf_loop(count, copy_piece, &context, 0);
    else
        copy_bytes(d, from, size);
    copy_bytes(d, 0, d->x); /* what the list did not account for is sent as lost */
    d->record.type = RECORD_CALL;
    d->record.number = number;
    d->record.result = result;
    return 0;
}

/* What a failed exec asked for, up to the supervisor's limit. */
static long copy_word(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    u64 word = user_word(d->list + 8 * (u64)turn);
    long size = word ? bpf_probe_read_user_str(d->body, CHUNK, (void *)word) : 0;
    if (size <= 0 || (d->x += size) > 256 * 1024)
        return 1;
    d->record.result = d->used = size;
    send(d, false);
    return 0;
}

/* Files */

/* The address of a path, from the kernel's own copy if there is one. */
INLINE u64 path_at(const struct draft *d, u64 position, u32 *how)
{
    if (!d->copies[0])
        return argument(d, position, 0);
    *how |= IN_KERNEL;
    return position == d->first_copy ? d->copies[0] : d->copies[1];
}

GLOBAL int add_way(struct draft *d, const struct way *way, u32 flags, u32 how)
{
    if (!d || !way || (way->folder < 0 && way->path < 0))
        return 0;
    int folder = argument(d, way->folder, AT_FDCWD);
    if (way->path < 0) {
        add_fd(d, folder);
        return 0;
    }
    if (way->follows != !!(flags & way->unless))
        how |= FOLLOW_LAST;
    if (d->record.result != -2) /* only AT_EMPTY_PATH keeps an empty path from ENOENT */
        how |= EMPTY_IS_FD;
    how |= way->reaches ? REACH_LAST : 0;
    u64 path = path_at(d, way->path, &how);
    return add_path(d, folder, path, how);
}

/* `fd` is its descriptor, if it has one yet. */
GLOBAL u32 marks_of_opened(u64 file, int fd)
{
    struct inode *inode = READ((struct file *)file, f_inode);
    u32 mode = READ((struct file *)file, f_mode), marks = mode & FMODE_CREATED ? CREATED : 0;
    for (int output = 1; output <= 2 && mode & 2 /* FMODE_WRITE */; output++)
        if (fd != output && READ((struct file *)file_at(output), f_inode) == inode)
            marks |= REOPENED_1 * output;
    return marks;
}

/* For an open that fsnotify was not told of, the descriptor is the next best witness. */
GLOBAL int add_opened(struct draft *d, u64 path)
{
    if (!d)
        return 0;
    int fd = d->record.result;
    d->record.marks |= marks_of_opened(file_at(fd), fd);
    add_fd(d, fd);
    if (d->marks & NAMELESS)
        add_text(d, path, 0);
    return 0;
}

/* Sockets */

/* What the kernel's own copy had, as connections.h saw it. */
INLINE void take_copied_address(struct ends *ends, const struct thread *thread)
{
    u32 *words = (u32 *)ends->address;
    ends->domain = thread->domain;
    ends->type = thread->type;
    ends->length = thread->family == AF_INET ? 16 : 28;
    words[0] = thread->family | thread->port << 16;
    if (thread->family == AF_INET)
        words[1] = thread->address[0];
    else
        __builtin_memcpy(words + 2, thread->address, sizeof thread->address);
}

/* Sends one record for a call on a socket. Without an address it gives the socket's own. */
GLOBAL int send_ends(struct draft *d, u64 address, u32 given_length, u32 what)
{
    if (!d)
        return 0;
    struct ends *ends = (struct ends *)d->body;
    struct file *file = (void *)file_at(d->record.args[0]);
    struct inode *inode = READ(file, f_inode);
    struct socket *socket = (READ(inode, i_mode) & S_IFMT) == S_IFSOCK ? READ(file, private_data) : 0;
    struct sock *sock = READ(socket, sk);
    struct unix_sock *local = (void *)sock;
    __builtin_memset(ends, 0, sizeof *ends);
    ends->inode = READ(inode, i_ino);
    ends->type = READ(socket, type);
    ends->domain = READ(sock, __sk_common.skc_family);
    bool inet = ends->domain == AF_INET || ends->domain == AF_INET6;
    if (inet)
        ends->local_port = READ((struct inet_sock *)sock, inet_sport);
    d->used = sizeof *ends;

    bool own = what == ON_LISTEN || (what == ON_BIND && !d->record.result);
    if (own && ends->domain == AF_UNIX) {
        given_length = READ(READ(local, addr), len);
        address = (u64)READ(local, addr) + OFFSET(struct unix_address, name);
    }
    u64 length = given_length;
    OPAQUE(length);
    if (length > sizeof ends->address - 1)
        length = sizeof ends->address - 1;
    ends->length = length;
    if (!own) {
        bpf_probe_read_user(ends->address, length, (void *)address);
    } else if (ends->domain == AF_UNIX) {
        bpf_probe_read_kernel(ends->address, length, (void *)address);
    } else if (inet) {
        ((u16 *)ends->address)[0] = ends->domain;
        ((u16 *)ends->address)[1] = ends->local_port;
        ((u32 *)ends->address)[1] = READ(sock, __sk_common.skc_rcv_saddr);
        if (HAS(struct sock_common, skc_v6_rcv_saddr))
            bpf_probe_read_kernel(ends->address + 8, 16, &sock->__sk_common.skc_v6_rcv_saddr);
    }
    if (file_at(d->record.args[0]) != (u64)file) /* as in go_to_fd */
        __builtin_memset(ends, 0, sizeof *ends);
    const struct thread *thread = thread_at(bpf_get_current_task());
    if (thread && thread->family && !own)
        take_copied_address(ends, thread);

    const unsigned char *path = ends->address + 2;
    if (ends->domain == AF_UNIX && *path && own) {
        go_to(d, &local->path);
        add_here(d);
    } else if (ends->domain == AF_UNIX && *path) {
        add_path(d, AT_FDCWD, word_at(&path), IN_KERNEL | (what == ON_BIND ? 0 : FOLLOW_LAST));
    }
    /* The gateway is waiting to learn whose connection this is. */
    return send(d, ends->domain == AF_INET || ends->domain == AF_INET6);
}

INLINE bool is_output(u64 fd)
{
    return (u32)fd == 1 || (u32)fd == 2;
}

/* One struct msghdr, of which `size` bytes were sent. */
INLINE int send_message(struct draft *d, u64 message, s64 size, bool copied)
{
    struct settings *set = the_settings();
    if (!d || !set)
        return 0;
    if (size > 0 && is_output(d->record.args[0]) && !set->lite)
        send_output(d, user_word(message + 16), user_word(message + 24), size);
    if (copied || (user_word(message) && (u32)user_word(message + 8))) {
        send_ends(d, user_word(message), user_word(message + 8), ON_SENDMSG);
        d->record.marks |= FURTHER;
    }
    return 0;
}

static long send_next_message(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    u64 message = d->record.args[1] + 64 * (u64)turn;
    send_message(d, message, d->record.result > 0 ? (u32)user_word(message + 56) : 0, false);
    return 0;
}
