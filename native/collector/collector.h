/* The eBPF sensor's half outside the kernel. docs/internals/ebpf.md explains the mechanism.
 *
 * The collector is the supervisor's program in a second mode, in which it traces nobody. It reads
 * what native/bpf has recorded, and makes events of that with the supervisor's own code.
 */
#pragma once

#include "supervisor/supervisor.h"

#include "bpf/records.h"

#define COLLECTING (spec.ring >= 0)

/* What the supervisor's files call */

void collector_prepare(void);
pid_t collector_fork(void);
void collector_serve(int link, int *status, int *exec_errno);
_Noreturn void collector_watch(void);
void collector_release(void);
void collector_move(const char *cgroup);
void collector_kill(void);
_Noreturn void collector_be_parent(int link, pid_t command);
void notice_decide(struct task *task);

/* ring.c */

extern struct settings *settings;
void ring_start(void);
int ring_descriptor(void);
void ring_drain(void);
void ring_count_misses(void);
void ring_hold_back(void);
bool ring_follow(pid_t host_pid); /* false if it was followed already */
void ring_unfollow(pid_t host_pid);
void record_gap(uint64_t count, const char *reason); /* none for a count of 0 */

/* cgroup.c */

void cgroup_start(void);
void cgroup_freeze(bool frozen);
void cgroup_empty(void);

/* plans.c */

void plans_fill(void);

/* spots.c */

struct reading { /* what is left of a record */
    const char *at, *end;
};
void spots_start(pid_t pid);
const struct spot *spot_next(struct reading *reading);
const char *spot_text(const struct spot *spot); /* as it was given */
void spot_place(const struct task *task, const struct spot *spot, struct place *place);
void spot_link(const struct spot *spot, char text[PATH_MAX + 32]);
void find_as(const struct task *task, const char *path, struct place *place);

/* processes.c */

/* What is kept from one record or notification of a thread for its next. */
struct notes {
    struct words words; /* argv, or what a copy was about to move */
    bool torn;          /* a piece of argv is missing */
    char *strings[6];
    int source;         /* the file that is copied from, or -1 */
    int64_t offset;
    long answered;      /* a call whose event has been written already; or -1 */
};
struct notes *notes_of(const struct task *task); /* makes them if need be */
struct notes *notes_find(const struct task *task);
void notes_drop(const struct task *task);
struct task *process_adopt(pid_t host_pid, const struct process *parent);
struct task *thread_of(pid_t tid, pid_t host_pid);
void take_record(const struct record *record, struct reading reading);
void record_failed_exec(struct task *task, long result, struct reading reading);
void processes_sweep(void);
void processes_end(void);

/* calls.c */

struct act *act_for(struct task *task);
void take_call(struct task *task, const struct record *record, struct reading reading);
void record_call(const struct task *task, const long *result);

/* hashes.c */

int hashes_start(void);
void hashes_serve(int fanotify);
void hash_ahead(int fd);
bool hash_spot(const struct task *task, const struct spot *spot, const char *path, char hex[65]);

/* verdicts.c: only under a policy */

void verdicts_note_exec(struct task *task, struct place *place, struct words argv);
void verdicts_note_read(const struct task *task, const char *path);
bool verdicts_may_relay(const struct task *task);
bool verdicts_before(struct task *task, const struct record *record, struct reading reading);
void verdicts_after(const struct task *task);

/* notices.c, unix.c */

void notice_serve(void);
void copy_finish(struct task *task, long result);
void name_abstract(const struct endpoint *endpoint, struct place *place);
void unix_bound(const struct endpoint *endpoint, const struct spot *spot);
enum course unix_begin(struct task *task);
