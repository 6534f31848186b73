/* What the BPF programs and the collector tell each other. Both sides include this file. */
#pragma once

#include <stdint.h>

enum record_type {
    RECORD_CALL,   /* a syscall has ended; what follows depends on its plan */
    RECORD_BIRTH,  /* followed by a struct birth */
    RECORD_EXEC,   /* followed by the places of the program, its script, its folder, and 0 to 2 */
    RECORD_DEATH,  /* of a thread. `result` is the wait status if LAST_THREAD is marked */
    RECORD_BYTES,  /* `result` bytes that were written to descriptor `number`; none follow if lost */
    RECORD_WORDS,  /* the same for a piece of argv, ahead of its exec */
    RECORD_STRING, /* argument `number` of the next call, when every call is recorded */
    RECORD_REACHED, /* place `number` of the next call, as the kernel told fsnotify of it */
    RECORD_REQUEST, /* in a microVM, the start of a write that looks like an HTTP POST */
    RECORD_POLICY = 64, /* and all above it: those of the programs that enforce */
};

enum {
    LAST_THREAD = 1,
    CREATED = 2,
    REOPENED_1 = 4, /* the file that was opened is also at descriptor 1 */
    REOPENED_2 = 8,
    SCRIPTED = 16,
    FURTHER = 32,   /* another address of the same sendmmsg */
    REACHED_1 = 64, /* a RECORD_REACHED has come for the call's first place */
    REACHED_2 = 128,
    COPIED = 256,   /* its paths are from the kernel's own copies */
};

enum { /* fsnotify's numbers, which are inotify's too */
    FS_MODIFY = 2, FS_ATTRIB = 4, FS_OPEN = 0x20, FS_MOVED_FROM = 0x40, FS_MOVED_TO = 0x80,
    FS_CREATE = 0x100, FS_DELETE = 0x200,
};

/* tid and host_pid are as the recorder numbers them, and pid as the run does. */
struct record {
    uint16_t type, marks;
    int32_t number;
    uint32_t tid, host_pid, pid, host_ppid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    int64_t result;
    uint64_t args[6];
};

struct birth {
    uint32_t tid, host_pid, pid, inner_pid;
};

enum {
    NAMELESS = 1, /* no name was found; `rest` is what the program gave, if anything */
    PSEUDO = 2,   /* a pipe, a socket or the like; `name` is its dentry's */
    STOPPED_SHORT = 4, /* `rest` may hold a link that the walk could not follow */
};

/* A file's place. Three texts follow, without zero bytes, and padding to a multiple of 8:
 *   name    as far as the path was resolved, from the root of its mount namespace
 *   within  the same from the root of its filesystem, if that namespace is not the run's
 *   rest    what is left of the path */
struct spot {
    uint64_t inode, size;
    int64_t changed_ns;
    uint32_t device, mount, magic;
    uint16_t mode, marks; /* mode is 0 if the file itself was not reached */
    uint16_t name, within, rest;
    uint16_t heeded; /* of FS_OPEN and FS_ATTRIB, those that its filesystem tells fsnotify of */
};

/* The first thing after a call on a socket. The place of a Unix socket follows it. */
struct ends {
    uint64_t inode;
    uint16_t domain, type;
    uint16_t length, local_port; /* the port is in network order */
    unsigned char address[112];  /* the one asked for; after bind and listen, the socket's own */
};

enum what {
    NOTHING, BARE, ON_FILES, ON_OPEN, ON_OPEN_HOW, ON_EXEC, ON_BUFFER, ON_VECTOR,
    ON_CONNECT, ON_BIND, ON_LISTEN, ON_SENDTO, ON_SENDMSG, ON_SENDMMSG,
};

/* What to read when a syscall ends. Arguments are given by position, and -1 stands for none. */
struct plan {
    uint8_t what;
    uint8_t outputs; /* if not 0, the call counts only if one of these arguments is 1 or 2 */
    uint8_t texts;   /* the arguments to copy as they are, after the places */
    uint8_t strings; /* those that are paths, for a record of every call */
    int8_t flags;
    uint8_t first_copy; /* the position of the first path that the kernel copies */
    uint16_t notices;   /* what it tells fsnotify */
    struct way {
        int8_t folder, path;
        uint8_t follows; /* a link in the last place */
        uint8_t reaches; /* the last place is looked up, even if a link there is not followed */
        uint32_t unless; /* any of these flags reverses that */
    } ways[2];
};

#define PLANS 512
#define NETWORKS 64

struct settings {
    uint64_t lost;           /* records for which there was no room */
    uint32_t pid_namespace;  /* the recorder's, by its inode */
    uint32_t level;          /* of that namespace, plus 1; the programs find it */
    uint32_t depth;          /* of the run's pid namespace, below the recorder's */
    uint32_t mount_namespace;
    uint8_t everyone;        /* in the cgroup is followed, and not only descendants */
    uint8_t all_syscalls, lite;
    uint8_t hashes_late;     /* no exec waits for its file to be hashed */
    uint8_t guards_paths, guards_names; /* of Unix sockets: only the collector may connect */
    uint16_t gateway_port;   /* in network order */
    uint64_t open_writes;    /* the flags with which an open is more than a read */
    uint32_t machine_gateway; /* in a microVM, its address. It and the next are in network order */
    struct network {
        uint32_t address, mask;
    } networks[NETWORKS]; /* that the microVM has inside. A mask of 0 ends them */
    struct plan plans[PLANS];
    uint8_t steered_ports[65536 / 8];
};
