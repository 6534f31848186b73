#include "supervisor/open_files.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "core/events.h"
#include "core/kernel.h"
#include "core/machine.h"
#include "core/proc.h"

static void list_descriptors(FILE *out, const struct task *task)
{
    DIR *listing = fdopendir(task_open(task, "fd", O_RDONLY | O_DIRECTORY));
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        char path[PATH_MAX];
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) || !S_ISREG(status.st_mode) ||
            !(task_fd_flags(task, atoi(entry->d_name)) & (O_WRONLY | O_RDWR)))
            continue;
        int length = readlinkat(dirfd(listing), entry->d_name, path, sizeof path);
        if (length > 0)
            fprintf(out, "%lu %lu %.*s%c", status.st_dev, status.st_ino, length, path, 0);
    }
    if (listing)
        closedir(listing);
}

static void list_shared_maps(FILE *out, const struct task *task)
{
    char *text = read_whole(task->tid, "maps").bytes;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *mode = strchr(line, ' '), *path = strchr(line, '/');
        unsigned high, low;
        unsigned long inode;
        if (mode && path && mode[4] == 's' &&
            sscanf(mode, "%*s %*x %x:%x %lu", &high, &low, &inode) == 3)
            fprintf(out, "%lu %lu %s%c", (unsigned long)makedev(high, low), inode, path, 0);
    }
    free(text);
}

/* File history must know which files can still be written, and the host's /proc does not show it.
 * The reply is the time, and then "DEVICE INODE PATH" for each file; a zero byte ends each. */
void open_files_report(int32_t ticket)
{
    char *reply;
    size_t size;
    FILE *out = open_memstream(&reply, &size);
    if (!out)
        die("out of memory");
    fprintf(out, "%lld%c", (long long)now_ns(CLOCK_REALTIME), 0);
    for (struct task *task = NULL; (task = task_next(task));)
        if (task->process && task->tid == task->process->host_pid) {
            list_descriptors(out, task);
            list_shared_maps(out, task);
        }
    fclose(out);
    if (kernel->is_own_machine) { /* the host is about to look at those files */
        int live = open(MACHINE_LIVE, O_RDONLY | O_DIRECTORY);
        syncfs(live);
        close(live);
    }
    events_frame(SYNCED, ticket, size, 0);
    events_send(reply, size);
    free(reply);
}
