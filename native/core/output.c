#include "core/output.h"

#include "core/events.h"

#define TAIL_BYTES (64 * 1024)
#define LEAST_BINARY 1024

static _Thread_local char chunk[OUTPUT_CHUNK];
static _Thread_local struct iovec pieces[IOV_MAX];

bool is_output(int fd)
{
    return fd == 1 || fd == 2;
}

static int stream_of(const struct process *process, int fd)
{
    return process->redirections[fd - 1].crossed ? 3 - fd : fd;
}

static void record_text(struct process *process, int fd, const char *bytes, size_t size,
                        uint64_t skipped, bool incomplete)
{
    event_begin("output", process);
    event_unsigned("fd", fd);
    event_bytes("data", bytes, size);
    if (skipped)
        event_unsigned("skipped", skipped);
    event_flag("incomplete", incomplete);
    event_end();
}

static bool is_never_utf8(unsigned char byte)
{
    return (byte >= 0xf5) | ((byte & 0xfe) == 0xc0);
}

/* One byte in 20 of compressed data is never in UTF-8. Text in an older encoding has no zeros. */
static bool is_binary(const char *bytes, size_t size)
{
    if (size < LEAST_BINARY || !memchr(bytes, 0, size))
        return false;
    uint32_t odd = 0;
    for (size_t i = 0; i < size; i++)
        odd += is_never_utf8(bytes[i]);
    return odd >= size / 64;
}

/* Binary data begins and ends with a byte that no text has, so it cuts no word or secret in two. */
static void record(struct process *process, int fd, const char *bytes, size_t size,
                   uint64_t skipped)
{
    if (!is_binary(bytes, size))
        return record_text(process, fd, bytes, size, skipped, false);
    size_t start = 0, end = size;
    while (bytes[start] && !is_never_utf8(bytes[start]))
        start++;
    while (bytes[end - 1] && !is_never_utf8(bytes[end - 1]))
        end--;
    if (start || skipped)
        record_text(process, fd, bytes, start, skipped, false);
    event_begin("binary", process);
    event_unsigned("fd", fd);
    event_binary("content", bytes + start, end - start);
    event_end();
    if (end < size)
        record_text(process, fd, bytes + end, size - end, 0, false);
}

static void take_head(struct process *process, int fd, const char *bytes, size_t size)
{
    static _Thread_local char joined[OUTPUT_CHUNK + 4];
    struct stream *stream = &process->streams[fd - 1];
    if (stream->partial_length) {
        memcpy(mempcpy(joined, stream->partial, stream->partial_length), bytes, size);
        bytes = joined;
        size += stream->partial_length;
    }
    size_t whole = whole_characters(bytes, size);
    memcpy(stream->partial, bytes + whole, stream->partial_length = size - whole);
    if (whole)
        record(process, fd, bytes, whole, 0);
}

/* At most OUTPUT_CHUNK bytes at a time. */
static void take(struct process *process, int fd, const char *bytes, size_t size)
{
    fd = stream_of(process, fd);
    struct stream *stream = &process->streams[fd - 1];
    size_t head = stream->length < OUTPUT_HEAD ? OUTPUT_HEAD - stream->length : 0;
    if (head > size)
        head = size;
    if (head)
        take_head(process, fd, bytes, head);
    stream->length += head;
    for (size_t at = head, step; at < size; at += step, stream->length += step) {
        size_t offset = (stream->length - OUTPUT_HEAD) % TAIL_BYTES;
        step = size - at < TAIL_BYTES - offset ? size - at : TAIL_BYTES - offset;
        stream->tail = stream->tail ?: allocate(TAIL_BYTES);
        memcpy(stream->tail + offset, bytes + at, step);
    }
}

void output_lose(struct process *process, int fd, uint64_t size)
{
    fd = stream_of(process, fd);
    if (size || !process->streams[fd - 1].incomplete)
        record_text(process, fd, "", 0, size, true);
    process->streams[fd - 1].incomplete = true;
}

void output_take(struct process *process, int fd, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += OUTPUT_CHUNK)
        take(process, fd, bytes + at, size - at < OUTPUT_CHUNK ? size - at : OUTPUT_CHUNK);
}

/* Bytes that were not seen. Past the head, all that comes of it is that the tail begins anew. */
void output_skip(struct process *process, int fd, uint64_t size)
{
    struct stream *stream = &process->streams[stream_of(process, fd) - 1];
    if (stream->length < OUTPUT_HEAD)
        return output_lose(process, fd, size);
    stream->skipped += stream->length - OUTPUT_HEAD + size;
    stream->length = OUTPUT_HEAD;
}

void output_close(struct process *process, bool exited)
{
    static _Thread_local char end[TAIL_BYTES + 4];
    for (int fd = 1; fd <= 2; fd++) {
        struct stream *stream = &process->streams[fd - 1];
        bool never_put_back = process->redirections[fd - 1].aside;
        process->redirections[fd - 1] = (struct redirection){0};
        if (exited && never_put_back)
            output_lose(process, fd, 0);
        uint64_t past = stream->length > OUTPUT_HEAD ? stream->length - OUTPUT_HEAD : 0;
        size_t used = stream->partial_length, split = past % TAIL_BYTES;
        uint64_t skipped = stream->skipped + (past > TAIL_BYTES ? past - TAIL_BYTES : 0);
        memcpy(end, stream->partial, used);
        if (skipped && used) {
            record(process, fd, end, used, 0);
            used = 0;
        }
        if (past >= TAIL_BYTES) {
            memcpy(end + used, stream->tail + split, TAIL_BYTES - split);
            used += TAIL_BYTES - split;
        }
        if (past)
            memcpy(end + used, stream->tail, split);
        if (used + split || skipped)
            record(process, fd, end, used + split, skipped);
        free(stream->tail);
        *stream = (struct stream){0};
    }
}

void output_aliased(struct task *task, int fd)
{
    if (is_output(fd) && task->process->program)
        output_lose(task->process, fd, 0);
}

/* A shell's `echo >&2` puts descriptor 1 aside at 10 or above, copies 2 over it, writes to it, and
 * puts it back. Any other copy of 1 or 2 may be written to where we don't look. */
enum course output_duplicate(struct task *task)
{
    const struct call *call = &task->call;
    struct redirection *redirections = task->process->redirections;
    int from = call->args[0], to = call->args[1];
    if (call->number == SYS_fcntl && to != F_DUPFD && to != F_DUPFD_CLOEXEC)
        return PASS;
    if (call->number == SYS_fcntl && is_output(from) && (int)call->args[2] >= 10) {
        struct redirection *it = &redirections[from - 1];
        it->earlier = it->earlier << 1 | it->crossed;
        it->aside++;
    } else if (call->number == SYS_fcntl || call->number == SYS_dup || !is_output(to)) {
        output_aliased(task, from);
    } else if (from >= 10 && redirections[to - 1].aside) {
        struct redirection *it = &redirections[to - 1];
        *it = (struct redirection){it->earlier & 1, it->earlier >> 1, it->aside - 1};
    } else {
        redirections[to - 1].crossed = is_output(from) && stream_of(task->process, from) != to;
    }
    return PASS;
}

/* The task has opened this file to write. If it is its stdout, that may be written to unseen. */
void output_opened(struct task *task, const struct facts *opened)
{
    for (int fd = 1; fd <= 2 && (task->act->place.indirect || !harmless_device(opened)); fd++) {
        struct facts facts;
        int handle = task_path_fd(task, fd);
        if (facts_of(handle, "", &facts) && same_file(facts.id, opened->id))
            output_aliased(task, fd);
        close(handle);
    }
}

/* Takes `size` bytes from the task's memory or, if `file` is a descriptor, from that file. */
static void take_from(struct task *task, int fd, int file, uint64_t at, uint64_t size)
{
    struct stream *stream = &task->process->streams[stream_of(task->process, fd) - 1];
    while (size) {
        if (stream->length >= OUTPUT_HEAD && size > TAIL_BYTES) {
            stream->length += size - TAIL_BYTES;
            at += size - TAIL_BYTES;
            size = TAIL_BYTES;
        }
        size_t step = size < OUTPUT_CHUNK ? size : OUTPUT_CHUNK;
        ssize_t got = file < 0 ? task_read(task, at, chunk, step) : pread(file, chunk, step, at);
        if (got <= 0)
            return output_lose(task->process, fd, size);
        take(task->process, fd, chunk, got);
        at += got;
        size -= got;
    }
}

void output_vector(struct task *task, int fd, uint64_t list, uint64_t count, uint64_t size)
{
    count = task_pieces(task, list, count, pieces);
    for (size_t i = 0; i < count && size; i++) {
        uint64_t step = pieces[i].iov_len < size ? pieces[i].iov_len : size;
        take_from(task, fd, -1, (uint64_t)pieces[i].iov_base, step);
        size -= step;
    }
    if (size)
        output_lose(task->process, fd, size);
}

void output_memory(struct task *task, int fd, uint64_t address, uint64_t size)
{
    take_from(task, fd, -1, address, size);
}

void output_file(struct task *task, int fd, int file, uint64_t offset, uint64_t size)
{
    take_from(task, fd, file, offset, size);
}

/* Which argument is the descriptor that is written to. */
int output_argument(long number)
{
    return number == SYS_splice || number == SYS_copy_file_range ? 2 : number == SYS_tee;
}
