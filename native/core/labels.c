#include "core/labels.h"

#include "core/events.h"

static struct relabelling {
    pid_t pid;
    uint64_t labels;
} *relabelled;
static size_t relabelled_count;

void labels_changed(void *context, pid_t pid, uint64_t labels)
{
    (void)context;
    relabelled = reallocate(relabelled, (relabelled_count + 1) * sizeof *relabelled);
    relabelled[relabelled_count++] = (struct relabelling){pid, labels};
}

bool labels_are_unrecorded(void)
{
    return relabelled_count;
}

void labels_record(void)
{
    for (size_t i = 0; i < relabelled_count; i++) {
        struct task *task = task_find(relabelled[i].pid);
        if (!task || !task->process)
            continue;
        event_begin("labels", task->process);
        event_unsigned("bits", relabelled[i].labels);
        event_end();
    }
    relabelled_count = 0;
}
