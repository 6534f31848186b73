/* `sudo` inside a microVM. It asks for no password, and its root is the workload's, not the kernel's.
 * It keeps the environment, which leads programs to the run's certificate, and becomes the command.
 */
#include <getopt.h>
#include <grp.h>
#include <pwd.h>

#include "core/base.h"

#define OWN_FOLDERS "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const struct option LONG_OPTIONS[] = {
    {"user", 1, 0, 'u'},  {"group", 1, 0, 'g'},    {"preserve-env", 2, 0, 'E'},
    {"login", 0, 0, 'i'}, {"shell", 0, 0, 's'},    {"non-interactive", 0, 0, 'n'},
    {"stdin", 0, 0, 'S'}, {"set-home", 0, 0, 'H'}, {"validate", 0, 0, 'v'},
    {"list", 0, 0, 'l'},  {"version", 0, 0, 'V'},  {"background", 0, 0, 'b'},
    {"chdir", 1, 0, 'D'}, {0},
};

static _Noreturn void fail(const char *what, const char *why)
{
    dprintf(2, "sudo: %s: %s\n", what, why);
    exit(1);
}

static void set_number(const char *name, long number)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", number);
    setenv(name, text, 1);
}

static const struct passwd *become(const char *name, const char *group_name, bool keeps_home)
{
    const struct passwd *user = getpwuid(getuid());
    char *path;
    setenv("SUDO_USER", user ? user->pw_name : "", 1);
    set_number("SUDO_UID", getuid());
    set_number("SUDO_GID", getgid());
    if (!(user = *name == '#' ? getpwuid(atoi(name + 1)) : getpwnam(name)))
        fail(name, "unknown user");
    const struct group *group = group_name ? getgrnam(group_name) : NULL;
    if (group_name && !group)
        fail(group_name, "unknown group");
    gid_t gid = group ? group->gr_gid : user->pw_gid;
    if (initgroups(user->pw_name, gid) || setgid(gid) || setuid(user->pw_uid))
        fail(name, strerror(errno));
    setenv("USER", user->pw_name, 1);
    setenv("LOGNAME", user->pw_name, 1);
    if (!keeps_home)
        setenv("HOME", user->pw_dir, 1);
    if (asprintf(&path, "%s:" OWN_FOLDERS, getenv("PATH") ?: "/bin") > 0)
        setenv("PATH", path, 1);
    return user;
}

/* The shell runs the words as they are, or else is interactive. */
static char **under_shell(const char *shell, bool login, char **words, int count)
{
    char **argv = allocate((count + 6) * sizeof *argv), **at = argv;
    *at++ = (char *)shell;
    if (login)
        *at++ = "-l";
    if (count)
        memcpy(mempcpy(at, (char *[]){"-c", "\"$@\"", "sudo"}, 3 * sizeof *at), words, count * sizeof *at);
    return argv;
}

int main(int argc, char **argv)
{
    const char *name = "root", *group = NULL, *folder = NULL;
    bool given[128] = {0};
    for (int option; (option = getopt_long(argc, argv, "+AbD:EeHg:iKklnPp:Ssu:Vv", LONG_OPTIONS, NULL)) > 0;) {
        if (option == '?' || option == 'e')
            fail("usage", "sudo [-EHbins] [-u USER] [-g GROUP] [NAME=VALUE]... COMMAND");
        given[option] = option != 'E' || !optarg;
        name = option == 'u' ? optarg : name;
        group = option == 'g' ? optarg : group;
        folder = option == 'D' ? optarg : folder;
    }
    if (given['V'] || given['l'])
        return puts(given['V'] ? "firsthand's sudo" : "(ALL) NOPASSWD: ALL") < 0;
    if (optind == argc && !given['i'] && !given['s']) {
        if (given['v'] || given['k'] || given['K'])
            return 0;
        fail("usage", "sudo COMMAND");
    }
    const struct passwd *user = become(name, group, given['E'] && !given['H'] && !given['i']);
    for (; optind < argc && strchr(argv[optind], '=') && *argv[optind] != '/'; optind++)
        putenv(argv[optind]);
    if ((folder = folder ?: given['i'] ? user->pw_dir : NULL) && chdir(folder))
        fail(folder, strerror(errno));
    char **command = argv + optind;
    if (given['i'] || given['s'])
        command = under_shell(user->pw_shell, given['i'], command, argc - optind);
    if (!*command)
        fail("usage", "sudo COMMAND");
    if (given['b'] && fork())
        return 0;
    execvp(*command, command);
    fail(*command, errno == ENOENT ? "command not found" : strerror(errno));
}
