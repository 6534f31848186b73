/* A trapped syscall, from when we first see it until it has been recorded.
 *
 * State: spare acts, under a mutex of their own. An act belongs to its task.
 */
#pragma once

#include "core/place.h"
#include "core/tasks.h"

struct endpoint {
    struct sockaddr_storage address;
    socklen_t length;
    int domain, type;
    struct identity socket;
};

struct act {
    enum kind kind;
    long result;        /* for ANSWER */
    int fd;             /* the file that we opened for it, or that it copies from; or -1 */
    int socket;         /* our copy of the one that is acted on, or -1 */
    uint64_t flags, mode;
    bool told;     /* the guard knows that it took effect */
    bool unrecorded; /* act_answer has ended it, and that is yet to be recorded */
    bool existed, held, notified, silent;
    bool harmless; /* the policy has no say in it */
    bool brief;    /* the kernel is to cut it short if it would wait */
    bool foreseen; /* it was recorded on the way in, as it must turn out */
    bool unlocated; /* its path has not been looked up */
    bool seeking;  /* the task makes an lseek for us first */
    const char *denied;
    char *bytes;        /* what a copy from a pipe was about to move */
    size_t length;
    int64_t offset;
    int changed_argument; /* to be put back after the call; 0 for none */
    struct endpoint endpoint;
    char filesystem[64];
    char given[PATH_MAX]; /* a link's text, or a mount's source */
    struct place place, other;
};

enum course {
    PASS,   /* the kernel carries it out, and we need not know more */
    ANSWER, /* it is skipped and returns act->result */
    FOLLOW, /* the kernel carries it out, and act_finish gets the result */
    WAIT,   /* the task stays where it is, and act_begin is called again later */
};

void act_close(struct act *act); /* its descriptors */
void act_drop(struct task *task);
struct act *act_new(struct task *task, bool notified);
void act_event(const char *kind, const struct task *task, long result);
enum course act_answer(struct task *task, long result, const char *rule);
void record_syscall(const struct task *task, const long *result, const char *denied);
void record_syscall_with(const struct task *task, const long *result, const char *denied,
                         char *const strings[6]);
