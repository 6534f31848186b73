/* Judges acts by a compiled policy, and keeps the labels and gates. It makes no system call: what
 * it must know of processes, it asks of a `world`. firsthand/policy/reference.py is its
 * specification.
 *
 * Reads and writes are never seen. A process that holds a descriptor is taken to use it, so when a
 * label moves, it moves at once along every descriptor that is held, however long ago it was
 * opened. An act that would bring a label to a process holding a file or a connection which that
 * label forbids is refused, since the write that follows could not be.
 *
 * Pipes need more care: a shell holds both ends of each for a moment, and reads neither. So the
 * holder of a labelled pipe is only watched, as is everyone downstream of it, until its count of
 * bytes read moves (it takes the label) or it lets go (it doesn't). While watched, it is judged as
 * labelled when it writes or connects.
 *
 * State: all of it is in the `struct evaluator` that is passed. One call at a time.
 */
#pragma once

#include "values.h"

struct evaluator;

/* NULL if the tables are malformed. `salt` keeps a question's number from being foreseen. */
struct evaluator *evaluator_new(const void *tables, size_t size, const struct world *,
                                uint64_t salt);
void evaluator_free(struct evaluator *);

void evaluator_forked(struct evaluator *, int parent, int child);
/* `code` is -1 after a signal. */
void evaluator_exited(struct evaluator *, int pid, int code);
/* It may have taken bytes from a pipe in a way that is not counted. */
void evaluator_drained(struct evaluator *, int pid);
void evaluator_approve(struct evaluator *, uint64_t question);

struct verdict evaluator_exec(struct evaluator *, int pid, const struct program *);
/* The same once close-on-exec has done its work: it also judges what the program inherits. */
struct verdict evaluator_inherit(struct evaluator *, int pid, const struct program *);
void evaluator_execed(struct evaluator *, int pid, const struct program *);

struct verdict evaluator_open(struct evaluator *, int pid, const struct file *, int access);
void evaluator_opened(struct evaluator *, int pid, const struct file *, int access, bool created);

/* An act on a name that moves no data. */
struct verdict evaluator_touch(struct evaluator *, int pid, const struct file *, bool unlink);
void evaluator_touched(struct evaluator *, int pid, const struct file *, bool unlink);

/* A rename, or with `link` a second name. `to->id` is what is there already. */
struct verdict evaluator_move(struct evaluator *, int pid, const struct file *,
                              const struct file *to, bool link);
void evaluator_moved(struct evaluator *, int pid, const struct file *, const struct file *to,
                     bool link);

struct verdict evaluator_connect(struct evaluator *, int pid, const struct endpoint *);
/* False if this is the agent's connection to its model, which no rule and no label touches. */
bool evaluator_connected(struct evaluator *, int pid, const struct endpoint *);
/* It holds something new that no other call has told of: a socket that it has bound. */
void evaluator_bound(struct evaluator *, int pid);

/* The file had this name before the run began. */
void evaluator_alias(struct evaluator *, struct identity, const char *path);

/* What a fork inherits, before its first act. The agent gets its labels on reaching its model. */
void evaluator_seed_file(struct evaluator *, struct identity, uint64_t labels);
void evaluator_seed_agent(struct evaluator *, uint64_t labels);
void evaluator_seed_gate(struct evaluator *, uint64_t clause);

/* What a clause says when it fires, with no target. */
struct verdict evaluator_clause(const struct evaluator *, uint32_t clause);
bool evaluator_knows(struct evaluator *, int pid);
uint64_t evaluator_labels(struct evaluator *, int pid);
bool evaluator_has_labels(const struct evaluator *);
bool evaluator_has_file_patterns(const struct evaluator *);
/* Whether a rule or a source names the program at this path, so that its copies matter. */
bool evaluator_restricts(struct evaluator *, const char *path);
