/* The run's threads and processes, and how to look into one from outside.
 *
 * State: the table of tasks and its counters, under the supervisor's lock. A task and
 * its act belong to the thread that serves its call. The tasks of a process share one
 * `struct process`. Our own credentials are constant after become_like.
 */
#pragma once

#include "core/facts.h"
#include "core/syscalls.h"

struct stream {
    uint64_t length;
    char *tail;
    char partial[4]; /* the start of a character that the next write will end */
    int partial_length;
    uint64_t skipped; /* past the head, and before what `tail` has had */
    bool incomplete;
};

/* Where a shell's redirections have left descriptor 1 or 2. */
struct redirection {
    bool crossed;     /* it is a copy of the other one, as after >&2 */
    uint32_t earlier; /* a stack of `crossed`, a bit for each copy that was put aside */
    int aside;
};

struct process {
    pid_t host_pid, pid, inner_pid; /* outside, in the run, and in its own nested namespace */
    pid_t ppid;
    uint32_t program;
    bool is_guest; /* the user started it, and not the run */
    bool threaded; /* it has had a second thread */
    _Atomic int movers; /* its tasks that are `moving` */
    struct stream streams[2];
    struct redirection redirections[2];
};

/* What a listening thread has left for the tracing thread to do with a call. */
enum left { LEFT_NOTHING, LEFT_TO_DECIDE, LEFT_TO_FOLLOW, LEFT_TO_DIVERT };

struct task {
    struct task *next;
    pid_t tid, run_tid, inner_tid;
    struct process *process; /* NULL until its creator's stop has been seen */
    int pidfd, root;  /* opened when first needed */
    bool pidfd_is_own; /* and not its process's */
    uint64_t root_epoch, folder_epoch;
    bool root_is_top; /* it has not called chroot */
    int folder;       /* its working folder, while that is sure to stay; else -1 */
    bool moving;      /* its last call was a chdir, which may not have ended */
    uint64_t notification;
    enum left left;
    struct call call;
    struct act *act;  /* while the kernel carries out a call that we follow */
    bool diverted;    /* a notified call is being started again under ptrace */
    bool interrupted; /* its last followed call was cut short by a signal */
    bool parked;      /* in a stop that we have seen and not ended */
    bool waiting;     /* at its first stop, for its creator to report it */
    bool vforking;    /* asleep until its child calls exec or exits */
    bool entering;    /* its next stop is gVisor's second on the way into a call */
    bool lingers;     /* once it has stopped to be held, it stays so for a while */
    bool resting;     /* it is kept in a stop between two calls, for a checkpoint */
    int64_t deaf_ns;  /* since when gVisor may have left a signal for it unannounced, or 0 */
    struct identity connecting; /* under gVisor, the socket whose connect was interrupted */
    bool deep, unshared_pids; /* it, or its children, are in a pid namespace below the run's */
    bool landlocked;  /* so we must not act in its place */
    bool like_us;     /* it has our user and groups, and may do whatever we may */
    bool was_tethered; /* since its last stop; `cores` has those that it may use again */
    cpu_set_t cores;
    mode_t umask;
    uint64_t status_epoch;
    bool execed;      /* stopped before its new program's first instruction */
    uint64_t question, declined; /* what it waits to have answered; what was answered no */
    struct identity notice;      /* the target of its last verdict */
    const char *refused_by;
    int64_t position; /* in the file that its call copies from, if `knows_position` */
    bool knows_position;
    bool waited;      /* for `input`, and none came */
    int input;        /* a pipe that its call waits for, or -1 */
};

struct task *task_find(pid_t tid);
struct task *task_add(pid_t tid);
void task_remove(struct task *task);
struct task *task_next(struct task *after); /* NULL for the first */
size_t task_count(void);
uint64_t tasks_removed(void);
uint32_t number_new_program(void);
void tasks_status_changed(void);
uint64_t tasks_status_epoch(void);
int task_open(const struct task *task, const char *entry, int flags);
void pid_numbers(pid_t host_pid, pid_t *in_run, pid_t *innermost);
void task_refresh(struct task *task);
void become_like(pid_t pid);
pid_t task_identify(struct task *task);
int task_root(struct task *task);
int task_folder(struct task *task);
void task_forget_folder(struct task *task);
void task_is_moving(struct task *task);
void task_has_moved(struct task *task);
int task_open_fd(const struct task *task, int fd, int flags);
int task_borrow(struct task *task, int fd);
int task_path_fd(struct task *task, int fd);
ssize_t task_read(const struct task *task, uint64_t address, void *into, size_t size);
int task_string(const struct task *task, uint64_t address, char *into, size_t size);
int task_fd_flags(const struct task *task, int fd);
bool task_has_signal(const struct task *task);
char task_state(const struct task *task);
size_t task_pieces(const struct task *task, uint64_t list, uint64_t length, struct iovec *pieces);
