#include "supervisor/requests.h"

#include <signal.h>
#include <stddef.h>

#include "core/events.h"
#include "core/kernel.h"
#include "core/listener.h"
#include "core/run.h"
#include "core/spec.h"
#include "core/steering.h"
#include "ebpf/cgroup.h"
#include "ebpf/collector.h"
#include "policy/enforcer.h"
#include "supervisor/admit.h"
#include "supervisor/exits.h"
#include "supervisor/filter.h"
#include "supervisor/notify.h"
#include "supervisor/open_files.h"
#include "supervisor/resume.h"
#include "supervisor/trace.h"
#include "supervisor/wrapper.h"

/* From the recorder, one a datagram. */
struct request {
    int32_t verb, number;
    char data[2 * PATH_MAX];
};
enum { RELEASE, SYNC, SIGNAL, REPLY, TELL, MOVE, REST, ENTER, PASS_EXIT };

static void release(uint16_t gateway_port)
{
    steering_set_gateway(gateway_port);
    run_mark(RUN_RELEASED);
    if (spec->collects)
        collector_release();
    else if (!kernel->is_own_machine) /* where no task is like us, and we act for none */
        become_like(run->command);
    wrapper_say_go();
    if (spec->all_syscalls && !spec->collects)
        return; /* even a word to us would be a call that waits for us */
    int listener = wrapper_hear(NULL);
    if (listener >= 0 && !listener_take(task_find(run->command), listener))
        die("can't take the seccomp listener");
    wrapper_say_go();
}

static void answer_question(uint64_t question, bool yes)
{
    if (enforce_guard() && yes)
        guard_approve(enforce_guard(), question);
    /* A task that asks the same again waits for a new answer: each is visited once. */
    for (struct task *task = NULL; question && (task = task_next(task));) {
        if (task->question != question)
            continue;
        task->question = 0;
        task->declined = yes ? 0 : question;
        if (task->execed)
            trace_judge_program(task);
        else if (is_notified(&task->call) && listener_descriptor() >= 0)
            notify_decide(task);
        else
            trace_decide(task);
    }
}

void serve_request(void)
{
    struct request request = {0};
    struct passed passed;
    ssize_t size = passed_receive(spec->control, &request, sizeof request, &passed) -
                   offsetof(struct request, data);
    uint64_t question;
    if (size < 0)
        _exit(125); /* the recorder has died */
    switch (request.verb) {
    case RELEASE:
        steering_set_ports(request.data);
        if (!run_has(RUN_RELEASED) && !run_has(RUN_ENDING))
            release(request.number);
        break;
    case SYNC:
        if (kernel->hides_files_from_host)
            return open_files_report(request.number);
        events_frame(SYNCED, request.number, 0, 0);
        break;
    case REPLY:
        memcpy(&question, request.data, sizeof question);
        answer_question(question, request.number);
        break;
    case TELL:
        enforce_tell(request.number, request.data, size);
        break;
    case MOVE:
        collector_move(request.data);
        break;
    case REST:
        trace_rest(request.number);
        break;
    case ENTER:
        admit_guest(&passed);
        break;
    case PASS_EXIT:
        exits_pass();
        trace_reap();
        break;
    case SIGNAL:
        if (!run_has(RUN_ENDING) && task_find(run->command) && kill(-run->command, request.number))
            kill(run->command, request.number);
        break;
    }
}
