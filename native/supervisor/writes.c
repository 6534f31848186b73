#include "supervisor/writes.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "core/endpoints.h"
#include "core/kernel.h"
#include "core/output.h"
#include "core/waits.h"
#include "supervisor/registers.h"

static _Thread_local char chunk[OUTPUT_CHUNK];
static _Thread_local struct iovec pieces[IOV_MAX];

static int destination(const struct call *call)
{
    return call->args[output_argument(call->number)];
}

/* Whether a write of ours is as good as the task's: whole or not at all, and under its limits. */
static ssize_t write_for(struct task *task, int file, size_t size)
{
    struct facts facts;
    struct statfs filesystem;
    struct rlimit limit;
    struct iovec all = {chunk, size};
    if (!facts_of(file, "", &facts))
        return -1;
    if (S_ISFIFO(facts.mode))
        return size > PIPE_BUF ? -1
                               : syscall(SYS_pwritev2, file, &all, 1, -1l, 0l, 8 /* RWF_NOWAIT */);
    /* A Unix socket takes this much in one piece. Other families, as netlink, heed who sends. */
    if (S_ISSOCK(facts.mode))
        return size > 2048 || socket_option(file, SOL_SOCKET, SO_DOMAIN) != AF_UNIX
                   ? -1
                   : send(file, chunk, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (harmless_device(&facts))
        return write(file, chunk, size);
    /* A tmpfs would charge the memory to us, outside the run's limit. */
    if (!S_ISREG(facts.mode) || fstatfs(file, &filesystem) || !ordinary_filesystem(&filesystem) ||
        (filesystem.f_type == TMPFS_MAGIC && facts.size > OUTPUT_HEAD) ||
        prlimit(task->tid, RLIMIT_FSIZE, NULL, &limit) || limit.rlim_cur != RLIM_INFINITY)
        return -1;
    return write(file, chunk, size);
}

/* Any failure is left for the kernel to repeat, with the signal or the wait that goes with it. */
static enum course perform_write(struct task *task, int fd)
{
    const uint64_t *args = task->call.args;
    size_t count = 1, size = 0;
    pieces[0] = (struct iovec){(void *)args[1], args[2]};
    if (task->call.number == SYS_writev &&
        (count = task_pieces(task, args[1], args[2], pieces)) != args[2])
        return FOLLOW;
    for (size_t i = 0; i < count; i++)
        if (pieces[i].iov_len > OUTPUT_CHUNK || (size += pieces[i].iov_len) > OUTPUT_CHUNK)
            return FOLLOW;
    task_refresh(task);
    if (!task->like_us ||
        process_vm_readv(task->tid, &(struct iovec){chunk, size}, 1, pieces, count, 0) !=
            (ssize_t)size)
        return FOLLOW;
    int file = task_borrow(task, fd);
    task->act->result = write_for(task, file, size);
    close(file);
    if (task->act->result < 0)
        return FOLLOW;
    task->act->length = task->act->result;
    task->act->bytes = memcpy(reallocate(NULL, size), chunk, size); /* for the reply to record */
    return ANSWER;
}

/* In gVisor we have only a handle on the source. Returns one that can be read, if it is harmless. */
static int open_source(int handle, const struct facts *facts)
{
    if (!S_ISREG(facts->mode) && !S_ISFIFO(facts->mode))
        return handle;
    int source = reopen(&(struct place){.folder = handle}, O_RDONLY | O_NONBLOCK);
    close(handle);
    return source;
}

/* And only the task can tell how far it has read. It comes back to its call with the answer. */
static enum course ask_position(struct task *task, int fd)
{
    struct act *act = task->act;
    act->offset = task->position;
    act->seeking = !task->knows_position;
    task->knows_position = false;
    if (act->seeking)
        registers_replace(task->tid, &(struct call){SYS_lseek, {fd, 0, SEEK_CUR}, false});
    return FOLLOW;
}

/* Bytes that move inside the kernel are read at their source: a file after, a pipe before. */
static enum course before_copy(struct task *task)
{
    static _Thread_local int peek[2] = {-1, -1};
    struct act *act = task->act;
    const struct call *call = &task->call;
    uint64_t offset_at =
        call->number == SYS_tee ? 0 : call->args[1 + (call->number == SYS_sendfile)];
    struct facts facts;
    int source = call->args[call->number == SYS_sendfile];
    act->fd = task_borrow(task, source);
    facts_of(act->fd, "", &facts);
    act->offset = -1;
    if (kernel->lacks_pidfd_getfd)
        act->fd = open_source(act->fd, &facts);
    if (kernel->lacks_pidfd_getfd && S_ISREG(facts.mode) && !offset_at)
        return ask_position(task, source);
    if (S_ISREG(facts.mode) && offset_at)
        task_read(task, offset_at, &act->offset, sizeof act->offset);
    else if (S_ISREG(facts.mode))
        act->offset = lseek(act->fd, 0, SEEK_CUR);
    if (!S_ISFIFO(facts.mode) || (call->number != SYS_tee && call->number != SYS_splice) ||
        (peek[0] < 0 && pipe(peek)))
        return FOLLOW;
    ssize_t size = tee(act->fd, peek[1], OUTPUT_CHUNK, SPLICE_F_NONBLOCK);
    int length_at = call->number == SYS_tee ? 2 : 4;
    bool blocks = size < 0 && errno == EAGAIN && !(call->args[length_at + 1] & SPLICE_F_NONBLOCK) &&
                  !(task_fd_flags(task, source) & O_NONBLOCK);
    /* gVisor hides whether a signal waits. Now and then the call is let in, to be cut short. */
    act->brief = kernel->hides_pending_signals && blocks && task->waited;
    task->waited = false;
    if (blocks && call->args[length_at] && !act->brief &&
        (kernel->hides_pending_signals || !task_has_signal(task))) {
        waits_for_input(task, act->fd);
        act->fd = -1;
        return WAIT;
    }
    if (size > 0)
        act->length = read(peek[0], act->bytes = allocate(size), size);
    /* More may come in before the kernel looks. A short count is always allowed. */
    if (size > 0 && call->args[length_at] > act->length)
        registers_argument(task->tid, act->changed_argument = length_at, act->length);
    return FOLLOW;
}

enum course output_begin(struct task *task)
{
    int fd = destination(&task->call);
    if (!is_output(fd) || !task->process->program)
        return PASS;
    if (task->act->kind == COPY)
        return before_copy(task);
    return task->act->notified ? perform_write(task, fd) : FOLLOW;
}

void output_finish(struct task *task, long result)
{
    const struct act *act = task->act;
    const struct call *call = &task->call;
    int fd = destination(call);
    if (result <= 0)
        return;
    if (act->kind == COPY && act->offset >= 0) {
        output_file(task, fd, act->fd, act->offset, result);
    } else if (act->kind == COPY) {
        size_t seen = (size_t)result < act->length ? (size_t)result : act->length;
        output_take(task->process, fd, act->bytes, seen);
        if (seen < (size_t)result)
            output_lose(task->process, fd, result - seen);
    } else if (call->number == SYS_write || call->number == SYS_pwrite64) {
        output_memory(task, fd, call->args[1], result);
    } else {
        output_vector(task, fd, call->args[1], call->args[2], result);
    }
}
