/* What the programs that enforce and the collector tell each other. Both include this file. */
#pragma once

#include "ebpf/programs/records.h"

/* RECORD_VERDICT is followed by the target. Its `number` is the clause, or one of those below;
 * args[0] is the effect, and args[1] and args[2] are the address of an endpoint with no name.
 * RECORD_LABELS has the labels in args[0], and is marked OF_ACT if its act's record is to come. */
enum { RECORD_VERDICT = RECORD_POLICY, RECORD_LABELS };
enum { UNJUDGEABLE = -1, OUT_OF_ROOM = -2, UNREADABLE_PROGRAM = -3 };
enum { OF_ACT = 1 };

enum { NOTED_NAMES = 16, NOTED_BYTES = 8192 };

struct span {
    uint32_t at, size;
};

/* The names that a program goes by, which take opening and reading files to find. The collector
 * leaves them, by thread, before it lets an exec go on. */
struct note {
    uint64_t inode;     /* of the file that it looked at. An exec of any other is refused */
    uint64_t arguments; /* the address of argv */
    uint32_t count, proven;
    uint64_t device, argument_count; /* the kernel adds these */
    struct span names[NOTED_NAMES];
    char text[NOTED_BYTES];
};

enum { LIST_ADD, LIST_END, LIST_DROP };
enum { LISTED_FILES = 65536, LISTED_BYTES = 896 };

/* A step in listing a folder that is about to be renamed. Number 0 is the folder itself. */
struct listed {
    uint32_t step;
    uint32_t list;   /* twice the thread's number, plus 1 for the other folder of an exchange */
    uint32_t number; /* at LIST_END, how many there are */
    uint32_t fd, size;
    char path[LISTED_BYTES]; /* within the folder, from its first slash on */
};
