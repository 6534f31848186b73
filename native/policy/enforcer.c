#include "policy/enforcer.h"

#include "core/events.h"
#include "core/labels.h"
#include "core/spec.h"

static struct guard *guard;

void enforce_start(void)
{
    if (spec->policy < 0)
        return;
    struct words tables = read_to_end(spec->policy);
    errno = EINVAL;
    if (!(guard = guard_new(tables.bytes, tables.size, labels_changed, NULL)))
        die("can't load the policy");
    free(tables.bytes);
}

struct guard *enforce_guard(void)
{
    return guard;
}

void enforce_record_verdict(const struct task *task, const struct ruling *ruling)
{
    static const char *const effects[] = {[EFFECT_NOTIFY] = "notify", [EFFECT_ASK] = "ask",
                                          [EFFECT_BLOCK] = "block", [EFFECT_KILL] = "kill"};
    event_begin("verdict", task->process);
    event_text("rule", ruling->rule);
    event_text("effect", effects[ruling->effect]);
    event_text("operation", ruling->operation);
    event_text("target", ruling->target);
    event_unsigned("question", ruling->effect == EFFECT_ASK ? ruling->question : 0);
    event_end();
}

void enforce_tell(int32_t ticket, const void *message, size_t size)
{
    const void *reply = NULL;
    size = guard ? guard_tell(guard, message, size, &reply) : 0;
    labels_record();
    events_frame(TOLD, ticket, size, 0);
    events_send(reply, size);
}
