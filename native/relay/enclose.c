#include "relay/enclose.h"

#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define OWN_TASKS 4 /* the relay, the supervisor, this process and the launcher */
#define ROOT_KEEPS (1u << CAP_DAC_OVERRIDE | 1u << CAP_FOWNER | 1u << CAP_SETFCAP)

static void map_id(const char *file, const char *id)
{
    int fd = open(file, O_WRONLY);
    char line[32];
    int length = snprintf(line, sizeof line, "%s 0 1\n", id);
    if (fd < 0 || write(fd, line, length) != length)
        die(file);
    close(fd);
}

static void make_link(const char *target, char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0755);
    }
    if (symlink(target, path))
        die(path);
}

static void drop_capabilities(uint32_t kept)
{
    for (int capability = 0; capability < 64; capability++)
        if (capability >= 32 || !(kept >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability);
    struct __user_cap_data_struct sets[2] = {{kept, kept, kept}, {0}};
    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, sets))
        die("can't drop capabilities");
}

_Noreturn void enclose_main(char **argv)
{
    char *uid = argv[0], *gid = argv[1];
    rlim_t tasks = atol(argv[2]);
    for (argv += 3; strcmp(*argv, "--"); argv += 2)
        make_link(argv[0], argv[1]);
    /* Mounts are made before the user namespace, which then has no right to undo them. */
    if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC))
        die("can't make the namespaces");
    pid_t child = fork();
    if (child < 0)
        die("can't fork");
    if (child) {
        for (int fd = 3; fd < 64; fd++)
            close(fd);
        int status;
        while (waitpid(child, &status, 0) < 0)
            ;
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
    }
    if (umount2("/proc", MNT_DETACH) || mount("proc", "/proc", "proc", 0, NULL))
        die("can't mount /proc");
    if (unshare(CLONE_NEWUSER))
        die("can't make a user namespace");
    map_id("/proc/self/uid_map", uid);
    map_id("/proc/self/gid_map", gid);
    if (tasks && setrlimit(RLIMIT_NPROC, &(struct rlimit){tasks + OWN_TASKS, tasks + OWN_TASKS}))
        die("can't limit the tasks");
    drop_capabilities(atoi(uid) ? 0 : ROOT_KEEPS);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    execve(argv[1], argv + 1, (char *[]){NULL});
    die(argv[1]);
}
