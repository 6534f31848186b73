/* What a sensor calls to have a policy enforced. This is the only header that it needs.
 *
 * The guard looks at processes through /proc and puts what it finds to the evaluator (evaluator.h),
 * which is pure. Every pid is a thread group's id on the host. Every path is absolute, as the
 * command sees it. One call at a time: the guard takes no lock. With no policy, make no guard.
 *
 * A judging call changes nothing, so it can be repeated. Its `..ed` twin is called once the act has
 * succeeded and before the process runs on, and moves labels and gates.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "rulings.h"

struct guard;

/* `labelled` is called when a process's labels change other than by fork: record a Labels event.
 * Returns NULL if the tables are malformed. They are copied. */
struct guard *guard_new(const void *tables, size_t size,
                        void (*labelled)(void *context, pid_t pid, uint64_t labels), void *context);
/* For a sensor that goes on to the next act before a process has the descriptor that it opened:
 * `settle` is called before descriptors are looked at, and returns once all have arrived. */
void guard_before_looking(struct guard *, void (*settle)(void));

/* A new process, not a thread, before it runs. The command itself has `parent` 0. */
void guard_forked(struct guard *, pid_t parent, pid_t child);
/* A new thread, before it runs. */
void guard_threaded(pid_t pid);
/* As early as it is known, and before the parent can see it. `status` is as wait gives it. */
void guard_exited(struct guard *, pid_t pid, int status);

/* At the entry to execve, so that a refusal is a clean EPERM. `file` has what execve was given, and
 * `argv` holds `size` bytes of NUL-ended arguments. Advisory, as memory can still change: it never
 * returns EFFECT_NOTIFY. */
struct ruling guard_exec(struct guard *, pid_t pid, const struct guard_file *file, const char *argv,
                         size_t size);
/* Stopped after the exec and before the first instruction. The guard reads the kernel's own copy of
 * the program, script and arguments, judges again, and moves labels if it allows. From EFFECT_ASK
 * up, the process must not run: keep it stopped for the answer, or SIGKILL it. */
struct ruling guard_execed(struct guard *, pid_t pid);

/* Before anything is created or truncated; O_CREAT and O_TRUNC are ACCESS_WRITE, and so is
 * truncate(2). Not for O_PATH. The process must then get this very file. */
struct ruling guard_open(struct guard *, pid_t pid, const struct guard_file *file, int access);
void guard_opened(struct guard *, pid_t pid, const struct guard_file *file, int access,
                  bool created);

enum change {
    CHANGE_WRITE,  /* mkdir, mknod, symlink, chmod, bind to a path: only `file` */
    CHANGE_UNLINK, /* unlink, rmdir: only `file` */
    CHANGE_RENAME, /* `file` to `to`. For RENAME_EXCHANGE, call once each way */
    CHANGE_LINK,   /* a hard link or a bind mount: `file` gains the name `to` */
};
/* Descriptors are opened before the act, with O_NOFOLLOW, and the same are passed after it. Only
 * those of a rename or a link are looked at. The guard walks a folder itself. */
struct ruling guard_change(struct guard *, pid_t pid, enum change, const struct guard_file *file,
                           const struct guard_file *to);
void guard_changed(struct guard *, pid_t pid, enum change, const struct guard_file *file,
                   const struct guard_file *to);

/* connect, or a send with an address, for any family. `address` is the one asked for, and `socket`
 * is the sensor's copy, or an O_PATH handle on a kernel that gives none. */
struct ruling guard_connect(struct guard *, pid_t pid, int socket, const struct sockaddr *address,
                            socklen_t size);
/* Also when it is in progress, and before its Connect is emitted. After bind, with no address. */
void guard_connected(struct guard *, pid_t pid, int socket, const struct sockaddr *address,
                     socklen_t size);

/* Labels follow pipes without a trap on read: see evaluator.h. If this is true, call guard_drained
 * at splice, tee, vmsplice, sendmsg, sendmmsg and io_submit, which /proc/PID/io does not count. */
bool guard_follows_pipes(const struct guard *);
void guard_drained(struct guard *, pid_t pid);

void guard_approve(struct guard *, uint64_t question);

/* For a sensor that has the kernel judge (native/lsm), and makes none of the calls above but
 * guard_exited: what the kernel can't find out. */

/* As at guard_exec, the names that the program goes by. The first `proven` open a gate. */
size_t guard_names(struct guard *, pid_t pid, const struct guard_file *file, const char *argv,
                   size_t size, const char *const **names, size_t *proven);
/* The process's last exec has succeeded. */
void guard_started(struct guard *, pid_t pid);
/* Whether copies of the program at this path matter. If so, pass it to guard_learn once it is read. */
bool guard_minds_copies(struct guard *, const char *path);
void guard_learn(struct guard *, const struct guard_file *file);
/* The ruling of a clause, with no target. */
struct ruling guard_clause(struct guard *, uint32_t clause);

/* A message from the recorder's policy part, opaque to the sensor: host names, and the real address
 * behind one. Returns the size of the reply, which lasts until the next call. */
size_t guard_tell(struct guard *, const void *message, size_t size, const void **reply);
