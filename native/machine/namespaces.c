#include "machine/namespaces.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "core/machine.h"
#include "machine/settings.h"

#define OWN_TASKS 2 /* the wrapper and the launcher */

/* A child that has made these namespaces, and waits to be killed. */
static pid_t holder_of(int users, int kinds)
{
    int ready[2];
    pid_t child = pipe(ready) ? -1 : fork();
    if (!child) {
        if ((users >= 0 && setns(users, CLONE_NEWUSER)) || unshare(kinds) || write(ready[1], "", 1) != 1)
            die("can't make the namespaces");
        for (;;)
            pause();
    }
    close(ready[1]);
    if (child < 0 || read(ready[0], &(char){0}, 1) != 1)
        die("can't make the namespaces");
    close(ready[0]);
    return child;
}

static void enter_and_dismiss(pid_t holder, int kinds)
{
    int process = syscall(SYS_pidfd_open, holder, 0);
    if (setns(process, kinds))
        die("can't enter the namespaces");
    close(process);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
}

static void map_ids(pid_t holder, const char *file, long own)
{
    char path[64], map[256];
    int used = sprintf(map, "0 %d 1\n", ID_OF_ROOT);
    long below = own && own < 65536 ? own - 1 : 65535;
    if (below)
        used += sprintf(map + used, "1 %d %ld\n", OTHERS + 1, below);
    if (own)
        used += sprintf(map + used, "%ld %d 1\n", own, ID_OF_USER);
    if (own && own < 65535)
        sprintf(map + used, "%ld %ld %ld\n", own + 1, OTHERS + own + 1, 65535 - own);
    snprintf(path, sizeof path, "/proc/%d/%s", holder, file);
    put_file(path, "%s", map);
}

static void raise_loopback(void)
{
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP}, alias = {.ifr_name = "lo:gateway"};
    struct sockaddr_in *address = (void *)&alias.ifr_addr;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(MACHINE_GATEWAY)}, {0}};
    if (ioctl(fd, SIOCSIFFLAGS, &up) || ioctl(fd, SIOCSIFADDR, &alias))
        die("can't set up the network");
    address->sin_addr.s_addr = ~0u;
    ioctl(fd, SIOCSIFNETMASK, &alias);
    close(fd);
}

void namespaces_start(void)
{
    char path[64];
    pid_t holder = holder_of(-1, CLONE_NEWUSER | CLONE_NEWNET);
    map_ids(holder, "uid_map", settings_number("uid"));
    map_ids(holder, "gid_map", settings_number("gid"));
    snprintf(path, sizeof path, "/proc/%d/ns/user", holder);
    if (mknod(USERS, 0600, 0) || mount(path, USERS, NULL, MS_BIND, NULL))
        die("can't keep the user namespace");
    enter_and_dismiss(holder, CLONE_NEWNET);
    raise_loopback();
}

/* The limits are on the top of the workload's cgroup namespace, where it can't change them. */
static void enter_cgroup(void)
{
    static const char *const DELEGATED[] = {".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"};
    char ours[PATH_MAX], top[PATH_MAX + 32];
    struct words list = read_to_end(open("/proc/self/cgroup", O_RDONLY));
    snprintf(ours, sizeof ours, "/sys/fs/cgroup%s", strtok(list.bytes + strlen("0::"), "\n"));
    snprintf(top, sizeof top, "%s/workload", ours);
    if (mkdir(top, 0755) || symlink(top, WORKLOAD) || chdir(ours))
        die("can't make the cgroup");
    put_file(WORKLOAD "/cgroup.procs", "0");
    put_file("cgroup.subtree_control", "+cpu +cpuset +io +memory +pids");
    if (chdir(top) || mkdir("main", 0755))
        die("can't make the cgroup");
    put_file("memory.max", "%ld", settings_number("memory"));
    if (settings_number("pids"))
        put_file("pids.max", "%ld", settings_number("pids") + OWN_TASKS);
    if (settings_number("cpu_us"))
        put_file("cpu.max", "%ld 100000", settings_number("cpu_us"));
    for (size_t i = 0; i < COUNT(DELEGATED); i++)
        if (chown(DELEGATED[i], ID_OF_ROOT, ID_OF_ROOT))
            die("can't delegate the cgroup");
}

/* There is no pivoting away from an initramfs, so we empty it of our mounts and cover it. */
static void change_root(void)
{
    static const char *const OURS[] = {"/proc", "/sys", "/dev", "/disk", "/steady", LIVE, USERS};
    if (mount("proc", SYSTEM "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
        die("can't mount /proc");
    for (size_t i = 0; i < COUNT(OURS); i++)
        umount2(OURS[i], MNT_DETACH);
    if (chdir(SYSTEM) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
        die("can't change the root");
}

_Noreturn void namespaces_enclose(char **launcher)
{
    const char *name = *settings_all("hostname");
    int users = open(USERS, O_RDONLY), status;
    umask(settings_number("umask"));
    enter_cgroup();
    enter_and_dismiss(holder_of(users, CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWUTS),
                      CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWUTS);
    put_file("main/cgroup.procs", "0");
    if (sethostname(name, strlen(name)) || unshare(CLONE_NEWNS | CLONE_NEWPID) ||
        mount("cgroup2", SYSTEM "/sys/fs/cgroup", "cgroup2", 0, "nsdelegate"))
        die("can't make the namespaces");
    pid_t child = fork();
    if (child < 0)
        die("can't fork");
    if (child) {
        syscall(SYS_close_range, 3, ~0u, 0);
        while (waitpid(child, &status, 0) < 0)
            ;
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
    }
    change_root();
    /* In a copy that the workload owns, our mounts are locked together. */
    enter_and_dismiss(holder_of(users, CLONE_NEWNS), CLONE_NEWNS);
    if (dup2(users, MACHINE_USERS) < 0 || close(users))
        die("can't pass on the user namespace");
    execve(*launcher, launcher, (char *[]){NULL});
    die(*launcher);
}
