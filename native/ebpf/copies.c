#include "ebpf/copies.h"

#include "core/output.h"
#include "core/waits.h"
#include "ebpf/notes.h"

#define AHEAD_BYTES (1024 * 1024 + 64 * 1024) /* all that is kept of a stream */

/* Bytes that move inside the kernel are read at their source, before they move. */
enum course copy_begin(struct task *task)
{
    static int peek[2] = {-1, -1};
    const struct call *call = &task->call;
    bool sendfile = call->number == SYS_sendfile, is_tee = call->number == SYS_tee;
    int length_at = sendfile ? 3 : is_tee ? 2 : 4;
    uint64_t offset_at = is_tee ? 0 : call->args[1 + sendfile], wanted = call->args[length_at];
    struct notes *notes = notes_of(task);
    struct facts facts;
    int source = task_borrow(task, call->args[sendfile]);
    ssize_t size = 0;
    facts_of(source, "", &facts);
    if (S_ISREG(facts.mode)) {
        if (offset_at)
            task_read(task, offset_at, &notes->offset, sizeof notes->offset);
        else
            notes->offset = lseek(source, 0, SEEK_CUR);
        size = wanted < AHEAD_BYTES ? wanted : AHEAD_BYTES;
        /* A read can use up a file of /proc, and such a file gives its size as 0. */
        if (facts.size > (uint64_t)notes->offset)
            size = pread(source, notes->words.bytes = reallocate(NULL, size + 1), size, notes->offset);
        else
            size = 0;
        notes->source = facts.size ? dup(source) : -1;
    } else if (S_ISFIFO(facts.mode) && (is_tee || call->number == SYS_splice) &&
               (peek[0] >= 0 || !pipe(peek))) {
        size = tee(source, peek[1], 65536, SPLICE_F_NONBLOCK);
        if (size < 0 && errno == EAGAIN && wanted && !(call->args[length_at + 1] & SPLICE_F_NONBLOCK) &&
            !(fcntl(source, F_GETFL) & O_NONBLOCK) && !task_has_signal(task)) {
            waits_for_input(task, source);
            return WAIT;
        }
        if (size > 0)
            size = read(peek[0], notes->words.bytes = reallocate(NULL, size), size);
    }
    notes->words.size = size > 0 ? size : 0;
    close(source);
    return PASS;
}

void copy_finish(struct task *task, long result)
{
    int fd = task->call.args[output_argument(task->call.number)];
    if (result <= 0 || !is_output(fd))
        return;
    const struct notes *notes = notes_of(task);
    size_t seen = (size_t)result < notes->words.size ? (size_t)result : notes->words.size;
    output_take(task->process, fd, notes->words.bytes, seen);
    if (seen < (size_t)result && notes->source >= 0)
        output_file(task, fd, notes->source, notes->offset + seen, result - seen);
    else if (seen < (size_t)result)
        output_skip(task->process, fd, result - seen);
}
