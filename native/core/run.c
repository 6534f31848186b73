#include "core/run.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "core/facts.h"
#include "core/kernel.h"
#include "core/proc.h"
#include "core/spec.h"

static struct run surveyed;
const struct run *const run = &surveyed;
static atomic_uint marks;
static void (*kill_all)(void);

static uint64_t facts_inode(pid_t pid, const char *entry, uint64_t *device)
{
    char path[64];
    struct stat status = {0};
    snprintf(path, sizeof path, "%d/%s", pid, entry);
    fstatat(proc_folder(), path, &status, 0);
    if (device)
        *device = status.st_dev;
    return status.st_ino;
}

void run_survey(pid_t launcher, pid_t command)
{
    struct facts facts;
    proc_start();
    facts_of(proc_folder(), "", &facts);
    surveyed.launcher = launcher;
    surveyed.command = command;
    surveyed.enforcing = spec->policy >= 0;
    surveyed.host_proc_device = facts.id.device;
    surveyed.isolated = *spec->wrapper;
    surveyed.depth = kernel->lacks_nspid ? surveyed.isolated : pid_depth(surveyed.command);
    facts_inode(surveyed.command, "root/proc", &surveyed.run_proc_device);
    surveyed.shares_network =
        facts_inode(surveyed.command, "ns/net", NULL) == facts_inode(getpid(), "ns/net", NULL);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* For processes that we did not start, of which `first` is one. */
void run_survey_watched(pid_t first)
{
    proc_start();
    surveyed.depth = pid_depth(first);
}

void run_mark(enum run_mark mark)
{
    atomic_fetch_or(&marks, mark);
}

bool run_has(enum run_mark mark)
{
    return atomic_load(&marks) & mark;
}

void run_on_kill(void (*handler)(void))
{
    kill_all = handler;
}

/* For any wait outside the main loop, which a kill must not have to sit out. */
void run_heed_kill(void)
{
    sigset_t pending;
    if (!sigpending(&pending) && sigismember(&pending, SIGTERM))
        kill_all();
}
