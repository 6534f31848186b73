#include "relay/serve.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "relay/channels.h"
#include "relay/doors.h"
#include "relay/guest.h"
#include "relay/terminal.h"

#define SUPERVISOR "/run/firsthand/supervisor"
#define LAST_WORDS_MS 200 /* for a dead program's connection to deliver what it had sent */

static int given[DESCRIPTORS]; /* what the supervisor is to have at each descriptor, or 0 */
static pid_t supervisor;
static int status, control;
static bool parked, draining;
static struct rlimit usual_files;
static errand_runner *run_errand;

void relay_give(int number, int fd)
{
    if (fd < 0 || (given[number] = fcntl(fd, F_DUPFD_CLOEXEC, DESCRIPTORS)) < 0)
        die("can't make a descriptor for the supervisor");
    close(fd);
}

static void give_pipe(int number)
{
    int ends[2], inward = number == STDIN;
    if (pipe2(ends, O_CLOEXEC))
        die("can't make a pipe");
    fchmod(ends[0], 0666); /* in a microVM we are not its user, who may open /dev/stdout */
    relay_give(number, ends[!inward]);
    channel_add(number, ends[inward], PIPE, !inward, inward);
}

static void start_supervisor(const struct start *start)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        die("can't make a socket");
    relay_give(CONTROL, pair[0]);
    channel_add(CONTROL, control = pair[1], MESSAGES, false, true);
    give_pipe(ERRORS);
    give_pipe(EVENTS);
    fcntl(given[EVENTS], F_SETFL, O_NONBLOCK);
    fcntl(given[EVENTS], F_SETPIPE_SZ, 1 << 20);
    if (start->has_terminal) {
        relay_give(TERMINAL, terminal_open(start));
        channel_add(TERMINAL, terminal_master(), PTY, true, true);
    }
    for (int number = STDIN; number <= STDERR; number++) {
        enum stream stream = start->streams[number - STDIN];
        if (stream == PIPED)
            give_pipe(number);
        else if (stream == NOTHING)
            relay_give(number, open("/dev/null", O_RDWR));
        else
            relay_give(number, dup(given[stream == ON_TERMINAL ? TERMINAL : STDOUT]));
    }
    if ((supervisor = fork()) < 0)
        die("can't fork");
    if (!supervisor) {
        int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(nothing, 0);
        dup2(nothing, 1);
        for (int number = ERRORS; number < DESCRIPTORS; number++)
            if (given[number])
                dup2(given[number], number);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        setrlimit(RLIMIT_NOFILE, &usual_files);
        execve(SUPERVISOR, (char *[]){SUPERVISOR, "3", NULL}, (char *[]){NULL});
        die(SUPERVISOR);
    }
    /* The terminal stays open here, so that its master never hangs up with output unread. */
    for (int number = ERRORS; number < DESCRIPTORS; number++)
        if (given[number] && number != TERMINAL)
            close(given[number]);
}

/* The last part of an errand has an id, by which it is answered. */
static void take_errand(uint32_t id, const char *part, size_t length)
{
    static struct words whole;
    static struct { uint32_t error; char data[MOST_DATA - 4]; } reply;
    whole.bytes = reallocate(whole.bytes, whole.size + length + 1);
    *(char *)mempcpy(whole.bytes + whole.size, part, length) = 0;
    whole.size += length;
    if (!id)
        return;
    ssize_t size = run_errand(whole.bytes, whole.size, reply.data, sizeof reply.data);
    reply.error = size < 0 ? errno : 0;
    tell(ANSWER, id, &reply, 4 + (size < 0 ? 0 : size));
    whole.size = 0;
}

static void serve_link(void)
{
    static union {
        char data[MOST_DATA + 1];
        struct start start;
        struct place place;
        struct winsize size;
        uint32_t numbers[MOST_DATA / 4];
    } body;
    struct header header;
    hear(&header, sizeof header);
    if (header.length > MOST_DATA)
        _exit(125);
    hear(body.data, header.length);
    body.data[header.length] = 0;
    switch (header.verb) {
    case DATAGRAM:
        return door_send(header.id, body.data, header.length);
    case FILE_PART:
        if (!given[header.id])
            relay_give(header.id, memfd_create("request", 0));
        if (write(given[header.id], body.data, header.length) != (ssize_t)header.length)
            die("can't keep the request");
        return;
    case START:
        return start_supervisor(&body.start);
    case LISTEN:
        return door_open(header.id, &body.place);
    case DIAL:
        return dial(header.id, body.numbers[0]);
    case ENTER:
        return guest_enter(header.id, &body.start, control);
    case ERRAND:
        return take_errand(header.id, body.data, header.length);
    case RESIZE:
        return terminal_resize(&body.size);
    case STOP:
        if (supervisor)
            kill(supervisor, body.numbers[0]);
        return;
    case RESTORED:
        channels_restored(body.numbers, header.length / 4);
        /* fall through */
    case PARK:
        parked = true;
        return tell(ANSWER, header.id, (uint32_t[]){0, terminal_is_raw()}, 8);
    case UNPARK:
        parked = false;
        return;
    default:
        return channel_hear(&header, body.data);
    }
}

static void reap(int signals)
{
    struct signalfd_siginfo caught[4];
    while (read(signals, caught, sizeof caught) > 0)
        ;
    int ended;
    for (pid_t child; (child = waitpid(-1, &ended, WNOHANG)) > 0;)
        if (child == supervisor) {
            status = ended;
            supervisor = 0;
            draining = true;
            kill(-1, SIGKILL); /* nothing may run unrecorded */
        }
}

void relay_serve(errand_runner *errands, size_t (*at_end)(char *words, size_t room))
{
    run_errand = errands;
    prctl(PR_SET_DUMPABLE, 0);
    getrlimit(RLIMIT_NOFILE, &usual_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual_files.rlim_max, usual_files.rlim_max});
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);

    struct pollfd *waits = NULL;
    for (;;) {
        if (parked) {
            serve_link();
            continue;
        }
        size_t channels = channels_count(), doors = doors_count();
        waits = reallocate(waits, (2 + channels + doors) * sizeof *waits);
        waits[0] = (struct pollfd){0, POLLIN, 0};
        waits[1] = (struct pollfd){signals, POLLIN, 0};
        channels_watch(waits + 2, draining);
        doors_watch(waits + 2 + channels);
        int patience = !draining ? -1 : channels_expect_more() ? LAST_WORDS_MS : 0;
        int ready = poll(waits, 2 + channels + doors, patience);
        if (!ready)
            break;
        if (ready < 0)
            continue;
        channels_serve(waits + 2, channels);
        doors_serve(waits + 2 + channels, doors);
        if (waits[1].revents)
            reap(signals);
        if (waits[0].revents)
            serve_link();
    }
    struct { int status; char words[2048]; } last = {status, ""};
    size_t size = at_end(last.words, sizeof last.words);
    tell(EXITED, 0, &last, sizeof status + size);
}
