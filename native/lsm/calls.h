/* The recorder's way in: a program that it runs itself. It tells what the kernel can't know, asks
 * for the gateway, and lets the tests put any act to the evaluator. */
#pragma once

#include "lsm/socket_hooks.h"

/* As in firsthand/sensors/ebpf/evaluator.py. */
enum {
    CALL_FORKED, CALL_EXITED, CALL_EXEC, CALL_EXECED, CALL_OPEN, CALL_OPENED, CALL_TOUCH,
    CALL_TOUCHED, CALL_MOVE, CALL_MOVED, CALL_WHOLE, CALL_CONNECT, CALL_CONNECTED, CALL_WRITE,
    CALL_USE, CALL_USED, CALL_MAPPED,
    CALL_ROOT, CALL_ALIAS, CALL_SEED_FILE, CALL_SEED_AGENT, CALL_SEED_GATE, CALL_ADMIT,
};

struct call {
    u32 kind, size;
    u64 text; /* in the caller's memory */
    struct verdict verdict;
    u64 result;
    struct act act;
};

static long compare_names(u32 n, struct walk *walk)
{
    const struct endpoint *other = walk->more;
    u8 byte = walk->w->act.endpoint.name[WITHIN(n, 256)];
    walk->w->flag = byte == (u8)other->name[WITHIN(n, 256)];
    return TRUTH(!walk->w->flag | !byte);
}

/* Judges what could not be at connect: the address behind a name, or a name behind an address.
 * Returns the process that connected, if it lives. */
GLOBAL u32 admit(struct work *w)
{
    struct connection *asked = w ? FIND(&waiting, &w->act.number) : NULL;
    if (!asked)
        return 0;
    struct endpoint *to = &w->act.endpoint, *first = &asked->endpoint;
    EACH(sizeof to->name, compare_names, w, first);
    bool same_name = w->flag;
    to->part = same_name ? PART_ADDRESS : PART_WHOLE;
    to->admitted = true;
    to->port = first->port;
    to->socket = first->socket;
    to->to = first->to;
    to->from = first->from;
    w->act.pid = asked->pid;
    w->of_act = 0;
    bool alive = FIND(&actors, &w->act.pid);
    struct connection *open = FIND(&connections, &to->socket);
    /* From here on a send is judged by the address, and those before it are judged now. */
    if (open)
        bpf_probe_read_kernel(&open->endpoint, sizeof *to, to);
    put(&to->socket, __sync_fetch_and_or(&asked->labels, 0));
    judge_connect(w);
    if (same_name && first->part != PART_NAME)
        w->verdict.effect = EFFECT_ALLOW;
    foresee_connect(w);
    if (allows(w))
        connected(w);
    if (!open) {
        DROP(&connections, &to->socket);
        DROP(&carriers, &to->socket);
    }
    if (!alive)
        exited(w->act.pid, -1);
    return alive ? w->act.pid : 0;
}

/* `number` is a descriptor of the caller's, since stat's numbers are not always the kernel's. */
INLINE u32 tell(struct work *w, u32 kind)
{
    if (!w)
        return 0;
    struct file *file = file_at(w->act.number);
    w->act.file.id = identity_of(READ(file, f_inode));
    switch (kind) {
    case CALL_ROOT:
        policy.root = (u64)READ(file, f_path.dentry);
        policy.own_mounts = (u64)READ(READ(TASK, nsproxy), mnt_ns);
        break;
    case CALL_ALIAS:
        know(w, &w->act.file);
        return name_file(w, &w->act.file.path, NAME_CURRENT);
    case CALL_SEED_FILE:
        return put(&w->act.file.id, w->act.labels);
    case CALL_SEED_AGENT:
        policy.inherited = w->act.labels;
        break;
    case CALL_SEED_GATE:
        GATE(w->act.number)->opened = tick();
        break;
    case CALL_ADMIT:
        return admit(w);
    }
    return 0;
}

INLINE u32 try_act(struct work *w, u32 kind)
{
    switch (kind) {
    case CALL_FORKED: return forked(w->act.number, w->act.pid);
    case CALL_EXITED: return exited(w->act.pid, w->act.number);
    case CALL_EXEC: return judge_exec(w);
    case CALL_EXECED: return judge_exec(w), execed(w);
    case CALL_OPEN: return judge_open(w);
    case CALL_OPENED:
        if (w->act.variant)
            forget(&w->act.file.id);
        return judge_open(w), opened(w);
    case CALL_TOUCH: return judge_touch(w);
    case CALL_TOUCHED: return judge_touch(w), touched(w);
    case CALL_MOVE: return judge_move(w);
    case CALL_MOVED: return moved(w);
    case CALL_WHOLE: return moves_as_a_whole(w);
    case CALL_CONNECT: return judge_connect(w);
    case CALL_CONNECTED: return judge_connect(w), connected(w);
    case CALL_WRITE: return judge_write(w);
    case CALL_USE: return judge_use(w);
    case CALL_USED: return used(w);
    case CALL_MAPPED: return mapped(w);
    }
    return tell(w, kind);
}

#define CALLED(name, function)                                                                     \
    SEC("syscall") int name(struct call *call)                                                     \
    {                                                                                              \
        BEGIN(0);                                                                                  \
        bpf_probe_read_kernel(&w->act, sizeof w->act, &call->act);                                 \
        bpf_probe_read_user(w->text, BELOW(call->size, TEXT), (void *)call->text);                 \
        call->result = (u32)function(w, call->kind);                                               \
        call->verdict = w->verdict;                                                                \
        end(w);                                                                                    \
        return 0;                                                                                  \
    }
CALLED(told, tell)
CALLED(tried, try_act)
