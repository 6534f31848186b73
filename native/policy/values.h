/* What the evaluator is told of an act, and what it answers. No state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "effect.h"

/* Of a file, a pipe, a socket or one direction of a port. All zero for none. */
struct identity {
    uint64_t device, inode;
};

struct hold {
    struct identity id;
    uint8_t access;
    bool pipe;
};

struct world {
    void *context;
    /* What the process has open or mapped now. The list lasts until the next call. */
    size_t (*holds)(void *context, int pid, const struct hold **list);
    /* Starts at 0 with a fork. -1 if it can't be known. */
    int64_t (*bytes_read)(void *context, int pid);
    void (*labelled)(void *context, int pid, uint64_t labels);
};

struct file {
    const char *path, *asked; /* `asked` may be NULL */
    struct identity id;
    bool folder;
};

enum { MAX_NAMES = 16 };

struct program {
    /* Any name makes a rule or a source apply. Only the first `proven` open a gate. */
    const char *names[MAX_NAMES];
    size_t count, proven;
    struct identity files[2]; /* the executable and the script */
    const char *arguments;    /* each ends in NUL; without the program's own name */
    size_t size;
    size_t added; /* how many of those bytes the kernel put in front, to run a script */
};

/* A name's address is known only once the gateway has resolved it, so it is judged in two parts. */
enum part { PART_WHOLE, PART_NAME, PART_ADDRESS, PART_NONE /* a Unix socket: labels, no rules */ };

struct endpoint {
    char name[256]; /* empty if it was reached by address */
    uint8_t address[16];
    uint16_t port;
    uint8_t part;
    bool admitted;            /* the gateway is about to connect */
    struct identity socket;   /* the caller's */
    struct identity to, from; /* where what it sends goes, and where what it receives comes from */
};

struct verdict {
    enum effect effect;
    uint32_t clause;
    uint64_t question;
    const char *rule, *operation, *target; /* until the next call */
};
