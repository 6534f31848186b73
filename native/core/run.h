/* The sandbox as we found it, and how far the run has come.
 *
 * State: `run` and the handler of a kill are constant before the first task runs. The marks are
 * only ever set, atomically, and need no lock.
 */
#pragma once

#include "core/base.h"

struct run {
    pid_t launcher, command; /* 0 if we only watch */
    int depth;               /* of the run's pid namespace, below ours */
    uint64_t host_proc_device, run_proc_device;
    bool isolated, shares_network, enforcing;
};
extern const struct run *const run;

enum run_mark {
    RUN_RELEASED = 1, /* the recorder has let the command start */
    RUN_ENDING = 2,
    RUN_NESTED = 4, /* some task has made a mount namespace */
    RUN_SEES_MOVES = 8, /* each change of a working folder comes to us first */
    RUN_SHARES_FOLDERS = 16, /* two processes may have one working folder between them */
};

void run_survey(pid_t launcher, pid_t command);
void run_survey_watched(pid_t first);
void run_mark(enum run_mark mark);
bool run_has(enum run_mark mark);
void run_on_kill(void (*handler)(void));
void run_heed_kill(void);
