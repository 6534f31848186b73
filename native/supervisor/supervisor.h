/* What the supervisor's files share. docs/internals/sensor.md explains the mechanism.
 *
 * The supervisor is one thread. A syscall reaches it as a ptrace stop (trace.c) or as a seccomp
 * notification (notify.c). Either way it goes through act_begin, and then through act_finish if
 * the kernel is to carry it out and the result matters.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NAME_BYTES (2 * PATH_MAX) /* a folder's path, and a relative path from there */
#define RESTARTS(result) ((result) <= -512 && (result) >= -516) /* the kernel's ERESTART family */
#define WRITING_FLAGS (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT)
#define FICLONE 0x40049409
#define FICLONERANGE 0x4020940d
#define RENAME_EXCHANGE 2
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513

/* spec.c: what the recorder asks for */

struct spec {
    char **wrapper, **command, **env, **sockets, **wrapper_fds; /* each ends in NULL */
    const char *cwd, *hashes; /* the file in which hashes outlast the run, or NULL */
    int stdio[3], terminal, events, control, lifeline, policy;
    bool gvisor; /* we run inside it */
    bool all_syscalls, ptrace_only;
    bool lite; /* reads and output need not stop */
    /* For the eBPF sensor, whose collector is in native/collector; else -1. */
    int ring, settings, followed, cgroup, programs[8], notes, relayed;
    bool watch, everyone; /* nothing is started: `command` has the pids of what is to be watched */
};
extern struct spec spec;
void spec_read(int fd);
_Noreturn void die(const char *what);
void *allocate(size_t size);
void *reallocate(void *old, size_t size);

/* supervisor.c, launcher.c */

void serve_request(void);
_Noreturn void launcher_main(int link, int spec_fd, int self_fd);

/* tasks.c */

struct identity {
    uint64_t device, inode;
};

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
    bool threaded; /* it has had a second thread */
    struct stream streams[2];
    struct redirection redirections[2];
};

struct call {
    long number;
    uint64_t args[6];
    bool foreign; /* by the 32-bit or the x32 entry point */
};

struct task {
    struct task *next;
    pid_t tid, run_tid, inner_tid;
    struct process *process; /* NULL until its creator's stop has been seen */
    int pidfd, root;  /* opened when first needed */
    bool pidfd_is_own; /* and not its process's */
    uint64_t root_epoch;
    bool root_is_top; /* it has not called chroot */
    uint64_t notification;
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

struct run {
    pid_t launcher, command;
    int proc; /* the host's /proc */
    int depth; /* of the run's pid namespace, below ours */
    uint64_t host_proc_device, run_proc_device;
    uint64_t status_epoch; /* moves on when a umask, a root or credentials may have changed */
    uint16_t gateway_port;
    uint16_t steered_ports[256]; /* on loopback; the list ends in 0 */
    bool isolated, shares_network, released, ending, command_stopped, command_ended;
    bool enforcing;
    bool resting; /* gVisor is about to save the tasks */
    bool nested; /* some task has made a mount namespace */
    int listener;
    size_t tasks;
    uint32_t programs; /* how many have been numbered */
    int64_t event_ns;  /* when the act happened that is being recorded; 0 for now */
};
extern struct run run;

struct words {
    char *bytes; /* a zero byte follows them */
    size_t size;
};
struct words read_to_end(int fd); /* and closes it */
struct words read_whole(pid_t pid, const char *entry);

struct task *task_find(pid_t tid);
struct task *task_add(pid_t tid);
void task_remove(struct task *task);
struct task *task_next(struct task *after); /* NULL for the first */
pid_t task_adopt(struct task *task, struct task *creator, pid_t told);
void task_refresh(struct task *task);
pid_t task_status_number(pid_t tid, const char *field);
void become_like(pid_t pid);
int pid_depth(pid_t pid);
void pid_numbers(pid_t host_pid, pid_t *in_run, pid_t *innermost);
int task_open(const struct task *task, const char *entry, int flags);
int task_open_fd(const struct task *task, int fd, int flags);
int task_path_fd(struct task *task, int fd);
int task_root(struct task *task);
int task_borrow(struct task *task, int fd);
ssize_t task_read(const struct task *task, uint64_t address, void *into, size_t size);
int task_string(const struct task *task, uint64_t address, char *into, size_t size);
int task_fd_flags(const struct task *task, int fd);
bool task_has_signal(const struct task *task);
char task_state(const struct task *task);

/* events.c */

enum frame { EVENTS, READY, SYNCED, STOPPED, DONE, TOLD };
void event_begin(const char *kind, const struct process *process);
void event_number(const char *key, int64_t value);
void event_unsigned(const char *key, uint64_t value);
void event_flag(const char *key, bool value);
void event_text(const char *key, const char *text);
void event_bytes(const char *key, const char *bytes, size_t length);
void event_list(const char *key, uint32_t count);
void event_outer(pid_t pid);
void event_end(void);
int64_t now_ns(clockid_t clock);
void events_send(const void *bytes, size_t size);
void events_flush(void);
void events_frame(enum frame type, int32_t a, int32_t b, int32_t c);
int events_patience_ms(void);
size_t whole_characters(const char *bytes, size_t length);

/* paths.c */

struct facts {
    struct identity id;
    uint64_t mount, size, special; /* `special` is the device that a device file stands for */
    int64_t changed_ns, born_ns;
    uint32_t mode, links;
    bool mount_root;
};

struct place {
    int folder;       /* O_PATH; or the file itself if `name` is empty; -1 if not reached */
    int handle;       /* O_PATH of the file, once the guard has needed it; else -1 */
    char name[NAME_MAX + 2];
    int error;        /* why the folder was not reached, or else why the file is not there */
    struct facts facts;
    bool indirect;    /* reached through a link that only the kernel may follow, as /proc's are */
    bool slash;       /* the path ended in one */
    bool unresolved;
    char path[NAME_BYTES];
    char asked[NAME_BYTES]; /* for the guard, if the way led through a link */
};
bool facts_of(int folder, const char *name, struct facts *facts);
bool name_of(int fd, char *into, size_t size);
bool same_file(struct identity a, struct identity b);
void place_find(struct task *task, int dirfd, const char *path, bool follow, bool in_root,
                struct place *place);
void place_of_fd(struct task *task, int fd, struct place *place);
void place_of_handle(int handle, struct place *place);
void names_start(void);
bool may_be_mount_point(const struct place *place);
void name_for_run(const struct task *task, struct place *place);
void name_from_within(const char *within, struct place *place);
void each_mount_of_run(void (*visit)(int root, const char *point, uint64_t id));
void path_append(char *path, const char *rest);
void place_close(struct place *place);
int open_plainly(int folder, const char *name, uint64_t flags, uint64_t mode, uint64_t resolve);
int reopen(const struct place *place, int flags);

/* syscalls.c, filter.c */

/* The order matters: ranges of it stand for the acts on files and on sockets. */
enum kind {
    UNKNOWN, ALLOWED, FORBIDDEN, ABSENT, STATUS, GUARDED, DUPLICATE, EXEC,
    OPEN, TRUNCATE, UNLINK, RENAME, LINK, SYMLINK, MKDIR, MKNOD, CHMOD, MOUNT,
    WRITE, COPY, SOCKET, CONNECT, BIND, LISTEN, SEND,
};
struct syscall {
    const char *name;
    enum kind kind;
};
#define SYSCALLS 512
extern const struct syscall syscalls[SYSCALLS];
enum kind kind_of(const struct call *call);
bool is_notified(const struct call *call);
int filter_install(void);

/* acts.c and the files of each kind of act */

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
    bool answered; /* the task has its result, and runs on */
    bool existed, held, notified, silent;
    bool harmless; /* the policy has no say in it */
    bool brief;    /* the kernel is to cut it short if it would wait */
    bool foreseen; /* it was recorded on the way in, as it must turn out */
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
enum course act_begin(struct task *task, bool notified);
void act_finish(struct task *task, long result);
void act_drop(struct task *task);
void act_event(const char *kind, const struct task *task, long result);
enum course act_answer(struct task *task, long result, const char *rule);
void act_hold(struct task *task);
void record_syscall(const struct task *task, const long *result, const char *denied);
void record_syscall_with(const struct task *task, const long *result, const char *denied,
                         char *const strings[6]);

#define NO (-1) /* for an argument that a syscall does not have */
enum {
    FOLLOWING = 1,   /* a link in the last place is followed */
    LOOKING = 2,     /* it is if a slash comes after it */
    EMPTY_IS_FD = 4, /* AT_EMPTY_PATH */
    IN_ROOT = 8,     /* RESOLVE_IN_ROOT */
};
/* Where a syscall has its arguments. With a folder and no path, it acts on a descriptor. */
struct shape {
    bool known;
    signed char folder, path, other_folder, other_path, flags, mode, text;
};
const struct shape *shape_of(long number);
void file_arguments(struct task *task);
void locate(struct task *task, int folder, int path, unsigned how, struct place *place);
unsigned path_arguments(const struct call *call);
bool opens_to_write(uint64_t flags);
enum course file_begin(struct task *task);
void file_finish(struct task *task, long result);
enum course perform(struct task *task);
enum course perform_in_gvisor(struct task *task);
bool harmless_device(const struct facts *facts);
bool ordinary_filesystem(const struct statfs *filesystem);

void event_words(const char *key, struct words words);
enum course exec_begin(struct task *task);
void exec_failed(struct task *task, long result);
void exec_done(struct task *task, const char *refused_by);
void record_exit(struct process *process, int status);

bool is_output(int fd);
enum course output_begin(struct task *task);
void output_finish(struct task *task, long result);
enum course output_duplicate(struct task *task);
void output_aliased(struct task *task, int fd);
void output_opened(struct task *task, const struct facts *facts);
void output_memory(struct task *task, int fd, uint64_t address, uint64_t size);
void output_vector(struct task *task, int fd, uint64_t list, uint64_t count, uint64_t size);
int output_argument(long number);
void output_take(struct process *process, int fd, const char *bytes, size_t size);
void output_file(struct task *task, int fd, int file, uint64_t offset, uint64_t size);
void output_skip(struct process *process, int fd, uint64_t size);
void output_close(struct process *process, bool exited);

int socket_option(int socket, int level, int name);
void address_text(const struct sockaddr_storage *address, char text[46]);
enum course socket_begin(struct task *task);
void socket_finish(struct task *task, long result);
bool socket_is_named(const struct place *place, bool abstract);
bool socket_repeats(const struct task *task, long result);
void socket_record(struct task *task, long result, uint16_t local_port);

/* trace.c, holds.c, notify.c, registers.c */

void trace_start(pid_t command, pid_t told);
void trace_reap(void);
void trace_reap_briskly(void);
void trace_rest(bool on);
void trace_serve(pid_t tid, int status);
void trace_resume(struct task *task, int signal);
void trace_kill_all(void);
void trace_heed_kill(void);
void trace_decide(struct task *task);
void trace_judge_program(struct task *task);
void trace_divert(struct task *task);
void trace_hold_others(struct task *task);
void trace_await(struct task *task);
void command_ended(int status);
void notify_start(struct task *command, int fd);
void notify_serve(void);
void notify_decide(struct task *task);
long notify_install(struct task *task, int fd, bool close_on_exec);

bool registers_call(pid_t tid, struct call *call, long *result);
void registers_argument(pid_t tid, int index, uint64_t value);
void registers_skip(pid_t tid, long result);
void registers_return(pid_t tid, long result);
uint64_t registers_stack(pid_t tid);
void registers_replace(pid_t tid, const struct call *call);
void registers_repeat(pid_t tid, const struct call *call);

/* gvisor.c */

pid_t gvisor_find_child(const struct task *creator, uint64_t flags, pid_t told);
void gvisor_number(struct task *task, const struct task *creator, pid_t told);
void gvisor_sync(int32_t ticket);
long gvisor_connected(struct task *task, long result);
int gvisor_rouse(int patience_ms);
bool gvisor_substitute(struct task *task, int argument, const void *bytes, size_t size);

/* enforce.c: a judging function returns PASS if the act may go on */

struct ruling;
struct guard *enforce_guard(void);
void enforce_record_verdict(const struct task *task, const struct ruling *ruling);
void enforce_start(void);
void enforce_answer(uint64_t question, bool yes);
void enforce_tell(int32_t ticket, const void *message, size_t size);
void enforce_record_labels(void);
void enforce_forked(const struct process *parent, const struct process *child);
void enforce_threaded(const struct process *process);
void enforce_exited(const struct process *process, int status);
void enforce_drained(const struct task *task);
enum course enforce_exec(struct task *task, struct words argv);
enum course enforce_execed(struct task *task);
enum course enforce_file(struct task *task);
void enforce_file_took_effect(struct task *task);
void enforce_file_done(struct task *task, long result);
enum course enforce_connect(struct task *task);
void enforce_connected(struct task *task);

/* waits.c */

void waits_for_input(struct task *task, int fd);
void waits_forget(struct task *task);
int waits_descriptor(void);
int waits_patience_ms(int otherwise);
void waits_serve(void);

/* cores.c */

void cores_start(void);
bool is_alone(const struct task *task);
void tether(struct task *task);
void untether(struct task *task);
void cores_count(const struct task *task); /* a call of its is over, and it may stay tethered */
int cores_patience_ms(int otherwise);
void cores_born(const struct task *child, const struct task *creator);
void cores_forget(const struct task *task);

/* sha256.c */

bool hash_file(int fd, char hex[65]);

/* recall.c */

bool recall_hash(int fd, const struct facts *facts, char hex[65]);
void retain_hash(int fd, const struct facts *facts, const char hex[65]);

/* table.c: a map from a file's identity to zeroed values of one size, which never move */

struct table {
    struct entry **buckets;
    size_t size, count;
};
void *table_find(const struct table *table, struct identity key);
void *table_add(struct table *table, struct identity key, size_t value_size);
void table_remove(struct table *table, struct identity key);
struct identity digest_of(const void *bytes, size_t length);
