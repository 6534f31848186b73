/* Process 1 of a microVM. It puts the workload's files and namespaces together, and then is the
 * relay. docs/internals/microvm.md explains the whole.
 *
 * It, the supervisor and the eBPF helper stay in the initramfs, which the workload can't see. If it
 * ends, the kernel panics and the monitor exits.
 */
#include <poll.h>
#include <sys/resource.h>

#include "machine/errands.h"
#include "machine/files.h"
#include "machine/modules.h"
#include "machine/namespaces.h"
#include "machine/settings.h"
#include "relay/serve.h"

#define PORT_PATIENCE_MS 60000

static const char *const KERNEL_SETTINGS[][2] = {
    {"kernel/unprivileged_bpf_disabled", "1"},
    {"kernel/dmesg_restrict", "1"},
    {"kernel/printk", "1"}, /* the console is a file of the host's */
    /* What is written to the host's files gets there within a second, even if it is not closed. */
    {"vm/dirty_expire_centisecs", "30"},
    {"vm/dirty_writeback_centisecs", "30"},
    {"fs/inotify/max_user_watches", "524288"},
};

/* The monitor has only one port, and tells of it a moment after the driver is loaded. */
static void open_link(void)
{
    for (int waited = 0; waited < PORT_PATIENCE_MS; waited++, poll(NULL, 0, 1))
        for (int device = 0; device < 8; device++) {
            char path[32];
            snprintf(path, sizeof path, "/dev/vport%dp1", device);
            int port = open(path, O_RDWR);
            struct pollfd state = {port, POLLOUT, 0};
            bool is_up = poll(&state, 1, 0) > 0 && state.revents == POLLOUT;
            if (is_up && dup2(port, 0) >= 0 && dup2(port, 1) >= 0)
                return (void)close(port);
            close(port);
        }
    die("can't find the link to the recorder");
}

static void boot(void)
{
    char path[64];
    umask(0);
    files_mount_kernels();
    for (size_t i = 0; i < COUNT(KERNEL_SETTINGS); i++) {
        snprintf(path, sizeof path, "/proc/sys/%s", KERNEL_SETTINGS[i][0]);
        put_file(path, "%s", KERNEL_SETTINGS[i][1]);
    }
    put_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu +cpuset +io +memory +pids");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){settings_number("files"), 1 << 20});
    for (char **name = settings_all("module"); *name; name++)
        if (!modules_load(*name))
            die(*name);
    namespaces_start();
    files_assemble();
    open_link();
}

/* Its last words are the counts of limits that were hit, each file's ended by a NUL. */
static size_t finish(char *words, size_t room)
{
    static const char *const COUNTS[] = {WORKLOAD "/memory.events", WORKLOAD "/pids.events",
                                         WORKLOAD "/cpu.stat"};
    size_t used = 0;
    files_save();
    for (size_t i = 0; i < COUNT(COUNTS); i++) {
        ssize_t size = read(open(COUNTS[i], O_RDONLY), words + used, room / COUNT(COUNTS) - 1);
        used += size > 0 ? size : 0;
        words[used++] = 0;
    }
    return used;
}

int main(int argc, char **argv)
{
    if (!strcmp(*argv, "/sbin/modprobe")) /* the kernel's own request: -q -- NAME */
        return !modules_load(argv[argc - 1]);
    if (argc > 2 && !strcmp(argv[1], "enclose"))
        namespaces_enclose(argv + 2);
    if (getpid() != 1 || access("/settings", R_OK)) {
        dprintf(2, "This program is started by `firsthand run --isolation microvm`.\n");
        return 2;
    }
    boot();
    relay_serve(errands_run, finish);
    for (;;) /* the recorder ends the monitor once it has heard all */
        pause();
}
