#include "relay/guest.h"

#include "core/passing.h"
#include "relay/channels.h"
#include "relay/terminal.h"

#define SUPERVISORS_ENTER 7 /* in supervisor/requests.c */

/* Returns the guest's end, or -1. */
static int make(uint32_t id, int which, const struct start *start)
{
    int ends[2] = {-1, -1};
    bool is_stream = which >= GUEST_STDIO, is_input = which == GUEST_STDIO;
    enum kind kind = !is_stream ? CONNECTION : is_input && start->has_terminal ? PTY : PIPE;
    bool made = kind == PTY    ? terminal_make(start, ends)
                : kind == PIPE ? !pipe(ends)
                               : !socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!made) {
        close(ends[0]);
        close(ends[1]);
        tell(END, id, NULL, 0);
        tell(DEAF, id, NULL, 0);
        return -1;
    }
    if (kind == PIPE)
        fchmod(ends[0], 0666); /* as for the command's */
    bool inward = kind == PIPE && is_input;
    channel_add(id, ends[inward], kind, !inward, kind != PIPE || inward);
    return ends[!inward];
}

/* On any failure the guest's link closes, which tells the recorder. */
void guest_enter(uint32_t first, const struct start *start, int control)
{
    struct passed passed = {.count = GUEST_ENDS};
    for (int which = 0; which < GUEST_ENDS; which++) {
        enum stream stream = which > GUEST_STDIO ? start->streams[which - GUEST_STDIO] : PIPED;
        int like = stream == ON_TERMINAL ? GUEST_STDIO : GUEST_STDIO + 1;
        passed.fds[which] =
            stream == PIPED ? make(first + 2 * which, which, start) : dup(passed.fds[like]);
    }
    passed_send(control, (int32_t[]){SUPERVISORS_ENTER, 0}, 8, &passed);
    passed_close(&passed);
}
