/* What the evaluator in the kernel remembers, and the room in which it works.
 *
 * native/policy's evaluator has lists on the heap and loops that no verifier follows, so this is a
 * second one for the same tables. It is written for the verifier: each step is a GLOBAL function,
 * each loop is bpf_loop, and a loop's variables live in `struct work`, where they are not tracked.
 *
 * Each anonymous shared mapping keeps its entry until the run ends.
 */
#pragma once

#include "ebpf/programs/scope.h"
#include "ebpf/programs/policy_records.h"
#include "policy/effect.h"
#include "policy/tables.h"

HELPER(8, u32, bpf_get_smp_processor_id, void);
HELPER(109, long, bpf_send_signal, u32 signal);
HELPER(164, long, bpf_for_each_map_elem, void *map, void *step, void *context, u64 flags);

/* firsthand/policy/kernel.py keeps a larger policy out of the kernel. */
enum { SET_WORDS = 8, TABLE_BYTES = 1 << 20, STATE_WORDS = 512, GATES = 4096 };
enum { SLOT = 8192, TEXT = 4 * SLOT, LONGEST = 4096, SHOWN = 512 };
enum { NAMES = NOTED_NAMES + 1, FILE_NAMES = 12, HANDED = 32, MAPPINGS = 32, FOREVER = 1 << 23 };
enum { PART_WHOLE, PART_NAME, PART_ADDRESS, PART_NONE };

struct set {
    u64 bits[SET_WORDS];
};

/* Of a file, a pipe or a socket, or with one of these device numbers of something else. */
struct identity {
    u64 device, inode;
};
#define INWARD (~0ull)  /* what is sent to a port of loopback */
#define OUTWARD (~1ull) /* what that port sends back */
#define REMOTE (~2ull)
#define QUEUE (~3ull)  /* what waits to be read at any Unix datagram socket */
#define STREAM (1ull << 62) /* plus the sender's stamp: the same at a connected Unix socket */
#define MEMORY (~4ull) /* shared, with no file. Number 0 stands for mappings beyond MAPPINGS */

struct subject {
    struct identity id;
    struct span path, asked;
    u64 folder;
    u64 writers; /* the address of the kernel's count of those who have it open to write, or 0 */
};

struct endpoint {
    char name[256];
    u8 address[16];
    u16 port;
    u8 part, admitted;
    u32 unused;
    struct identity socket, to, from;
};

/* An act. Spans are of `work.text`. firsthand/sensors/ebpf/evaluator.py has the same layout. */
struct act {
    u32 pid, access;
    s32 number; /* a parent, an exit code, a clause or a port */
    u32 variant; /* the open created; the name is removed; the move is a link; argv is a vector */
    u64 labels;
    struct subject file, to;
    u64 arguments; /* in the task's memory, from argv[0] on */
    u32 argument_count, count, proven, unused;
    struct span names[NAMES];
    struct identity files[2];
    struct endpoint endpoint;
};

struct verdict {
    u32 effect;
    s32 clause;
    struct span target;
};

/* An act under one of its object's names, as in policy/judge.h. */
struct matter {
    struct set matches, really, lineage;
    u64 labels, before;
    u32 operations, part;
    u8 only_new; /* a clause counts only if `before` did not set it off */
    u8 might;    /* or if more labels would */
    u8 beneath;  /* of all that a folder may hold: `matches` is what could match, `really` must */
    u8 holds;
    struct span target;
};

struct matching {
    u64 here, ends, digest;
    u32 at, size, table, words, word, carried, carries, how, alive;
};

struct work {
    u64 busy;
    struct act act;
    struct verdict verdict;
    struct matter matter;
    struct matching matching;
    struct set found, sure, really, any, given, proven, each[NAMES];
    u64 sources, cleared, clock, hash, wanted, cursor, from, up, mount;
    u64 coming; /* labels that the act will bring */
    u32 kind, operations, turn, left, at, end, flag, of_act, trial, renames;
    struct {
        struct subject file, to;
        u32 list, culprit, failed, unused;
    } folder; /* that is being renamed */
    u64 state[STATE_WORDS];
    u8 carry[SLOT];
    char text[TEXT + SLOT];
    struct {
        struct record record;
        char target[LONGEST];
    } out;
};

struct mapping {
    struct identity id;
    u64 access;
};

struct actor {
    u64 labels;
    u64 immune; /* declassified: not taken from descriptors or handed files */
    u64 started;
    u32 agent, handed_count, mapped, shares;
    struct set lineage, running;
    u64 handed[HANDED];
    struct mapping mappings[MAPPINGS];
};

enum { MAPPED = 1, MAPPED_TO_WRITE = 2, SPILT_READ = 4, SPILT_WRITE = 8 };
enum { UNCOUNTED = 16 }; /* its mappings are not among its `writers` */

struct carrier {
    u64 labels, marks;
};

struct other_names {
    u64 count;
    struct other_name {
        u64 hash;
        u32 current, pinned; /* else the file only used to be called this; it stands for several */
        struct set matches;
    } names[FILE_NAMES];
};

/* A file that was opened for writing by a path that a label can forbid. */
struct written {
    struct set matches;
    u64 size, writers;
    char path[SHOWN];
};

/* What a thread is reading from. The hooks come before a read has waited for its data. */
struct read {
    struct identity from[2];
    u32 pid, waits;
};

struct connection {
    struct endpoint endpoint;
    u64 labels, pid;
};

#define HASH(name, key_type, value_type, entries)                                                  \
    struct {                                                                                       \
        NUMBER(type, BPF_MAP_TYPE_HASH);                                                           \
        NUMBER(max_entries, entries);                                                              \
        NUMBER(map_flags, BPF_F_NO_PREALLOC);                                                      \
        NUMBER(key_size, sizeof(key_type));                                                        \
        NUMBER(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

HASH(actors, u32, struct actor, 30000);
HASH(carriers, struct identity, struct carrier, 262144);
HASH(named, struct identity, struct other_names, 131072);
HASH(writable, struct identity, struct written, 131072);
HASH(connections, struct identity, struct connection, 32768); /* with the labels already judged */
HASH(reading, u64, struct read, 65536);                       /* by the address of the task */

struct {
    NUMBER(type, BPF_MAP_TYPE_ARRAY);
    NUMBER(max_entries, 32);
    NUMBER(key_size, 4);
    NUMBER(value_size, sizeof(struct work));
} works SEC(".maps");

/* The only variable, so the loader writes it whole. */
struct {
    struct tables_head head;
    u32 clauses, terms, sources, spoilers, commands, ranges, automata[AUTOMATA]; /* where each is */
    u32 works, full, agent;
    u32 guards; /* a file in `writable` has been mapped to write */
    char tables[TABLE_BYTES + 64];
    u64 clock, inherited, root, own_mounts;
    struct gate {
        u64 opened, spoiled;
    } gates[GATES];
    char zeros[sizeof(struct actor)];
} policy;

_Static_assert(sizeof(struct other_names) <= sizeof(struct actor), "policy.zeros is too short");

#define WITHIN(number, size)                                                                       \
    ({                                                                                             \
        u64 number_ = (number);                                                                    \
        OPAQUE(number_);                                                                           \
        number_ & ((size) - 1);                                                                    \
    })
/* For a size that is no power of two. */
#define BELOW(number, size)                                                                        \
    ({                                                                                             \
        u64 below_ = (number);                                                                     \
        OPAQUE(below_);                                                                            \
        if (below_ >= (size))                                                                      \
            below_ = 0;                                                                            \
        OPAQUE(below_);                                                                            \
        below_;                                                                                    \
    })
#define ROW(type, start, n)                                                                        \
    ((const type *)(policy.tables + WITHIN((start) + (n) * sizeof(type), TABLE_BYTES)))
#define CLAUSE(n) ROW(struct clause, policy.clauses, n)
#define GATE(n) (&policy.gates[WITHIN(n, GATES)])
#define TEXT_AT(w, at) ((w)->text + WITHIN(at, TEXT))

struct walk {
    struct work *w;
    void *more;
};
#define EACH(count, step, w, more) bpf_loop(count, step, &(struct walk){w, more}, 0)

/* The verifier can't see that a GLOBAL function returns 0 or 1, as a loop's step must. */
#define TRUTH(value) WITHIN(value, 2)

INLINE bool has(const struct set *set, u32 pattern)
{
    return set->bits[WITHIN(pattern / 64, SET_WORDS)] >> pattern % 64 & 1;
}

INLINE void add(struct set *set, u32 pattern)
{
    set->bits[WITHIN(pattern / 64, SET_WORDS)] |= 1ull << pattern % 64;
}

INLINE void merge(struct set *set, const struct set *more)
{
#pragma unroll
    for (int word = 0; word < SET_WORDS; word++)
        set->bits[word] |= more->bits[word];
}

INLINE bool same(const struct set *one, const struct set *other)
{
    u64 differ = 0;
#pragma unroll
    for (int word = 0; word < SET_WORDS; word++)
        differ |= one->bits[word] ^ other->bits[word];
    return !differ;
}

/* What can't be remembered can't be enforced, so from then on every act is refused. */
INLINE void *entry(void *map, const void *key)
{
    void *found = bpf_map_lookup_elem(map, key);
    if (found)
        return found;
    bpf_map_update_elem(map, key, policy.zeros, 1 /* BPF_NOEXIST */);
    if (!(found = bpf_map_lookup_elem(map, key)))
        policy.full = 1;
    return found;
}

/* Linux 6.1 takes no key that lies in a GLOBAL function's argument, so each is copied. */
#define BY_COPY(function, map, key)                                                                \
    ({                                                                                             \
        __auto_type key_ = *(key);                                                                 \
        function(map, &key_);                                                                      \
    })
#define FIND(map, key) BY_COPY(bpf_map_lookup_elem, map, key)
#define DROP(map, key) BY_COPY(bpf_map_delete_elem, map, key)
#define ENTRY(map, key) BY_COPY(entry, map, key)

INLINE struct actor *actor_of(struct work *w)
{
    return ENTRY(&actors, &w->act.pid);
}

INLINE u64 tick(void)
{
    return __sync_fetch_and_add(&policy.clock, 1) + 1;
}

static long try_work(u32 turn, u32 *slot)
{
    u32 number = (bpf_get_smp_processor_id() + turn) % policy.works;
    struct work *w = bpf_map_lookup_elem(&works, &number);
    if (!w || __sync_val_compare_and_swap(&w->busy, 0, 1))
        return 0;
    *slot = number;
    return 1;
}

/* A hook can be preempted by another task's, so room can't be kept by processor. */
GLOBAL u32 claim_work(u32 pid)
{
    u32 slot = ~0u;
    bpf_loop(policy.works * 4, try_work, &slot, 0);
    struct work *w = bpf_map_lookup_elem(&works, &slot);
    if (w) {
        bpf_probe_read_kernel(&w->act, sizeof w->act, policy.zeros);
        w->act.pid = pid;
        w->verdict.effect = w->coming = w->renames = 0;
        w->of_act = OF_ACT;
    } else if (pid) { /* the hook will refuse */
        struct record record = {.number = OUT_OF_ROOM, .args = {EFFECT_BLOCK}};
        record_begin(&record, RECORD_VERDICT, pid);
        record.marks = OF_ACT;
        submit(&record, sizeof record, true);
    }
    return slot;
}

INLINE struct work *begin(u32 pid)
{
    return bpf_map_lookup_elem(&works, &(u32){claim_work(pid)});
}

INLINE void end(struct work *w)
{
    __sync_lock_test_and_set(&w->busy, 0);
}
