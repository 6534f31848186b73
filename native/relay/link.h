/* The relay: process 1 inside gVisor or a microVM, and the one way between the sandbox and the recorder.
 *
 * Its link is its stdin and stdout: a microVM's serial port, or two pipes. gVisor can checkpoint those
 * and give them new ends on a restore, which it can't do for a host socket. Everything else is a channel on that
 * link: the supervisor's descriptors, the command's streams, and each connection to the gateway.
 * firsthand/isolation/relay/link.py is the other end, and has the same numbers.
 *
 * The relay is one thread, and each of its files keeps its state to itself.
 */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "core/base.h"

#define MOST_DATA (64 * 1024) /* in one frame */
#define WINDOW (256 * 1024)   /* sent on a channel and not yet written at its other end */

struct header {
    uint32_t verb, id, length;
};

enum verb {
    /* Either way, of a channel. */
    DATA,
    WRITTEN,  /* a count, which may be sent again */
    END,      /* no more data will come */
    DEAF,     /* no more data is wanted */
    DATAGRAM, /* of a door: a port, an IPv4 address, the bytes */
    /* From the recorder. */
    FILE_PART, /* more of the file that the supervisor gets at this descriptor */
    START,     /* struct start */
    LISTEN,    /* struct place; answered */
    DIAL,      /* a port of loopback; answered */
    RESIZE,    /* struct winsize */
    STOP,      /* a signal for the supervisor */
    PARK,      /* answered with whether the terminal is raw. The relay then says nothing unasked */
    UNPARK,
    RESTORED, /* a new recorder has the link; answered. The connections to keep */
    /* From the relay. */
    ANSWER,   /* an errno, and a port or what else was asked for */
    ACCEPTED, /* a new channel: its door, and the caller's port */
    EXITED,   /* the supervisor's wait status, and any last words. Nothing follows */
    /* From the recorder. */
    ENTER, /* struct start, of a guest whose channels have this id and every second one after */
    ERRAND, /* a part of what machine/errands.c is to do; the last is answered */
};

/* The supervisor's descriptors, which are also the ids of their channels. */
enum { ERRORS = 2, REQUEST, EVENTS, CONTROL, POLICY, STDIN, STDOUT, STDERR, TERMINAL };
#define DESCRIPTORS 24 /* those after TERMINAL are the eBPF sensor's */

enum stream { PIPED, NOTHING, ON_TERMINAL, AS_STDOUT };
struct start {
    uint32_t streams[3];
    uint32_t has_terminal;
    struct winsize size;
    struct termios modes; /* the kernel's, which is the start of the C library's */
};

struct place {
    uint16_t family, type, port;
    char address[4096]; /* packed, or a path */
};

void tell(enum verb verb, uint32_t id, const void *data, size_t length);
void hear(void *into, size_t length);
