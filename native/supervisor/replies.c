#include "supervisor/replies.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "core/events.h"
#include "core/files.h"
#include "core/listener.h"
#include "core/output.h"
#include "supervisor/cores.h"

#define MOST_QUEUED 256 /* behind one task that is slow to get a core */

struct reply {
    uint64_t notification;
    struct process *process;
    struct call call;
    struct act *act;
    int64_t time_ns;
    bool proceed, crowded, sent;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t shortened = PTHREAD_COND_INITIALIZER;
static struct reply queue[MOST_QUEUED];
static size_t first, length;

struct reply *reply_queue(struct task *task, bool proceed)
{
    bool crowded = !cores_are_spread() && !is_alone(task);
    pthread_mutex_lock(&mutex);
    while (length == MOST_QUEUED)
        pthread_cond_wait(&shortened, &mutex);
    struct reply *reply = &queue[(first + length++) % MOST_QUEUED];
    *reply = (struct reply){task->notification,     task->process, task->call, task->act,
                            now_ns(CLOCK_REALTIME), proceed,       crowded,    false};
    task->act = NULL;
    pthread_mutex_unlock(&mutex);
    return reply;
}

void reply_now(uint64_t notification, long result, bool proceed)
{
    struct seccomp_notif_resp response = {.id = notification,
                                          .val = result < 0 ? 0 : result,
                                          .error = result < 0 ? result : 0,
                                          .flags = proceed ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    listener_control(SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* To answer in the same step saves waking the task twice. It then runs on at once, so each call
 * that could notice that we still have the file open waits for us (see filter.c). */
static bool install_descriptor(const struct reply *reply)
{
    struct act *act = reply->act;
    struct seccomp_notif_addfd request = {.id = reply->notification,
                                          .flags = SECCOMP_ADDFD_FLAG_SEND,
                                          .srcfd = act->fd,
                                          .newfd_flags = act->flags & O_CLOEXEC};
    int number = listener_control(SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    act->result = number < 0 ? -errno : number;
    return number >= 0;
}

static void record(const struct reply *reply)
{
    struct task task = {.process = reply->process, .call = reply->call, .act = reply->act};
    events_set_time(reply->time_ns);
    if (reply->act->unrecorded)
        file_finish(&task, reply->act->result);
    if (reply->act->kind == WRITE)
        output_take(reply->process, reply->call.args[0], reply->act->bytes, reply->act->length);
    events_set_time(0);
    act_drop(&task);
}

void reply_send(struct reply *reply)
{
    struct act *act = reply->act;
    bool answered = act->kind == OPEN && act->fd >= 0 && install_descriptor(reply);
    act_close(act);
    if (!answered) {
        if (reply->crowded)
            listener_wake_here(false);
        reply_now(reply->notification, reply->proceed ? 0 : act->result, reply->proceed);
        if (reply->crowded)
            listener_wake_here(true);
    }
    pthread_mutex_lock(&mutex);
    reply->sent = true;
    for (; length && queue[first].sent; first = (first + 1) % MOST_QUEUED, length--)
        record(&queue[first]);
    if (!length)
        first = 0;
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&shortened);
}

void replies_settle(void)
{
    pthread_mutex_lock(&mutex);
    while (length)
        pthread_cond_wait(&shortened, &mutex);
    pthread_mutex_unlock(&mutex);
}
