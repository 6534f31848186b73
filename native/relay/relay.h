/* The relay: process 1 inside gVisor, and the one way between the sandbox and the recorder.
 *
 * Its link is the container's stdin and stdout, two pipes. gVisor can checkpoint those and give them
 * new ends on a restore, which it can't do for a host socket. Everything else is a channel on that
 * link: the supervisor's descriptors, the command's streams, and each connection to the gateway.
 * firsthand/isolation/gvisor/link.py is the other end, and has the same numbers.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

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
    ANSWER,   /* an errno and a port */
    ACCEPTED, /* a new channel: its door, and the caller's port */
    EXITED,   /* the supervisor's wait status. Nothing follows */
};

/* The supervisor's descriptors, which are also the ids of their channels. */
enum { ERRORS = 2, REQUEST, EVENTS, CONTROL, POLICY, STDIN, STDOUT, STDERR, TERMINAL, DESCRIPTORS };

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

enum kind { PIPE, MESSAGES, PTY, CONNECTION };

_Noreturn void die(const char *what);
void *reallocate(void *old, size_t size);
void tell(enum verb verb, uint32_t id, const void *data, size_t length);

/* channels.c */
void channel_add(uint32_t id, int fd, enum kind kind, bool reads, bool writes);
void channel_hear(const struct header *header, const char *data);
size_t channels_count(void);
void channels_watch(struct pollfd *waits, bool draining);
void channels_serve(const struct pollfd *waits, size_t count);
bool channels_expect_more(void);
void channels_restored(const uint32_t *kept, size_t count);

/* doors.c */
void door_open(uint32_t id, const struct place *place);
void door_send(uint32_t id, const char *data, size_t length);
void dial(uint32_t id, uint16_t port);
size_t doors_count(void);
void doors_watch(struct pollfd *waits);
void doors_serve(const struct pollfd *waits, size_t count);

/* terminal.c */
int terminal_open(const struct start *start);
bool terminal_is_raw(void);
void terminal_resize(const struct winsize *size);
ssize_t terminal_type(const char *keys, size_t length);

/* enclose.c */
_Noreturn void enclose_main(char **argv);
