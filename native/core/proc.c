#include "core/proc.h"

static int folder = -1, descriptors = -1;

void proc_start(void)
{
    if ((folder = open("/proc", O_PATH | O_DIRECTORY)) < 0)
        die("/proc");
    descriptors = openat(folder, "self/fd", O_PATH | O_DIRECTORY);
}

int proc_folder(void)
{
    return folder;
}

int proc_our_descriptors(void)
{
    return descriptors;
}

int proc_open(pid_t tid, const char *entry, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "%d/%s", tid, entry);
    return syscall(SYS_openat, folder, path, flags, 0);
}

struct words read_whole(pid_t pid, const char *entry)
{
    return read_to_end(proc_open(pid, entry, O_RDONLY));
}

/* The text lasts until the next call. */
const char *proc_text(pid_t tid, const char *entry)
{
    static _Thread_local char text[16384];
    int fd = proc_open(tid, entry, O_RDONLY);
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = 0;
    return text;
}

/* The kernel escapes newlines in the one field that a task chooses, its name. */
const char *proc_field(const char *status, const char *name)
{
    const char *at = strstr(status, name);
    return at ? at + strlen(name) : "";
}

pid_t task_status_number(pid_t tid, const char *name)
{
    return atoi(proc_field(proc_text(tid, "status"), name));
}

/* NSpid lists a number for each pid namespace, with a tab before each. */
int pid_depth(pid_t pid)
{
    int count = 0;
    const char *list = proc_field(proc_text(pid, "status"), "\nNSpid:");
    for (const char *at = list; *at && *at != '\n'; at++)
        count += *at == '\t';
    return count ? count - 1 : 0;
}
