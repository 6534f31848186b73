#include "programs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/lookup.h"

enum { HEAD = 4096 };

/* The start of a file. In a compiled program it holds the layout and the build id. */
struct head {
    struct stat info;
    size_t size;
    union {
        char bytes[HEAD + 1];
        Elf64_Ehdr elf;
    };
};

static bool read_head(int fd, struct head *head)
{
    char path[40];
    head->size = 0;
    if (fstat(fd, &head->info) || !S_ISREG(head->info.st_mode))
        return false;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int readable = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (readable >= 0) {
        ssize_t size = read(readable, head->bytes, HEAD);
        head->size = size > 0 ? (size_t)size : 0;
        close(readable);
    }
    head->bytes[head->size] = '\0';
    return true;
}

static bool is_elf(const struct head *head)
{
    return head->size >= sizeof head->elf && !memcmp(head->bytes, ELFMAG, SELFMAG);
}

/* Also true of a static position-independent program, which costs only a look at its argument. */
static bool is_loader(const struct head *head)
{
    if (!is_elf(head) || head->elf.e_type != ET_DYN || head->elf.e_phoff > HEAD)
        return false;
    Elf64_Phdr part;
    size_t at = head->elf.e_phoff;
    for (size_t n = 0; n < head->elf.e_phnum && at + sizeof part <= head->size;
         n++, at += sizeof part) {
        memcpy(&part, head->bytes + at, sizeof part);
        if (part.p_type == PT_INTERP)
            return false;
    }
    return true;
}

/* Bytes added to the end of a compiled program don't make it another. */
static uint64_t print_of(const struct head *head)
{
    return state_hash(is_elf(head) ? 0 : (uint64_t)head->info.st_size, head->bytes, head->size);
}

void programs_learn(struct programs *p, int fd, const char *path, bool installed)
{
    struct head head;
    if (!read_head(fd, &head) || !head.size)
        return;
    uint64_t print = print_of(&head);
    struct original **bucket = &p->originals[print >> 56], *original;
    for (original = *bucket; original; original = original->next)
        if (original->print == print && !strcmp(original->path, path) &&
            original->installed == installed)
            return;
    original = state_resize(NULL, sizeof *original + strlen(path) + 1);
    *original = (struct original){*bucket, print, {head.info.st_dev, head.info.st_ino}, installed};
    strcpy(original->path, path);
    *bucket = original;
}

static void add_name(struct programs *p, const char *name, bool proven)
{
    for (size_t n = 0; n < p->program.count; n++)
        if (!strcmp(p->program.names[n], name))
            return;
    if (p->stored == MAX_NAMES)
        return;
    char *kept = p->store[p->stored++];
    snprintf(kept, PATH_MAX, "%s", name);
    if (proven)
        p->program.names[p->program.count++] = kept;
    else
        p->likely[p->likely_count++] = kept;
}

static bool link_of(const char *link, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    ssize_t size = readlink(link, path, PATH_MAX - 1), mark = sizeof deleted - 1;
    if (size > mark && !memcmp(path + size - mark, deleted, (size_t)mark))
        size -= mark;
    path[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool path_of(int fd, char path[PATH_MAX])
{
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return link_of(link, path);
}

/* Opens a path as the process would, and never leaves its root. */
static int open_inside(pid_t pid, const char *name)
{
    static const char *const OWN[][2] = {
        {"/dev/fd/", "fd/"}, {"/proc/self/", ""}, {"/proc/thread-self/", ""}};
    char link[40], folder[PATH_MAX] = "", path[2 * PATH_MAX];
    for (size_t n = 0; n < sizeof OWN / sizeof *OWN; n++)
        if (!strncmp(name, OWN[n][0], strlen(OWN[n][0]))) {
            char rest[PATH_MAX];
            snprintf(rest, sizeof rest, "%s%s", OWN[n][1], name + strlen(OWN[n][0]));
            char *tail = strchrnul(rest + (strncmp(rest, "fd/", 3) ? 0 : 3), '/');
            snprintf(path, sizeof path, "/proc/%d/%.*s", pid, (int)(tail - rest), rest);
            if (!*tail)
                return open(path, O_PATH | O_CLOEXEC);
            link_of(path, folder);
            name += strlen(name) - strlen(tail);
            break;
        }
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    if (name[0] != '/' && !link_of(link, folder))
        return -1;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    snprintf(link, sizeof link, "/proc/%d/root", pid);
    int root = open(link, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd < 0 && errno == ENOSYS)
        fd = lookup_in_root(root, path, 0, true);
    close(root);
    return fd;
}

/* The name of a link, such as python3 or node_modules/.bin/jest, in its resolved folder. */
static void add_spelling(struct programs *p, const char *name, bool proven)
{
    char folder[PATH_MAX], path[2 * PATH_MAX];
    const char *slash = strrchr(name, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - name) + 1 : 0, name);
    int fd = open_inside(p->pid, folder);
    if (fd >= 0 && path_of(fd, folder) && strncmp(folder, "/proc/", 6)) {
        snprintf(path, sizeof path, "%s/%s", folder[1] ? folder : "", slash ? slash + 1 : name);
        add_name(p, path, proven);
    }
    if (fd >= 0)
        close(fd);
}

/* Installed programs share files (busybox is one file), so the file itself is no copy. Programs
 * that were merely read are matched only by files that changed during the run. */
static void add_originals(struct programs *p, const struct head *head)
{
    uint64_t print = print_of(head);
    struct timespec changed = head->info.st_ctim;
    bool fresh = changed.tv_sec == p->began.tv_sec ? changed.tv_nsec >= p->began.tv_nsec
                                                   : changed.tv_sec > p->began.tv_sec;
    for (const struct original *o = p->originals[print >> 56]; o; o = o->next)
        if (o->print == print && (o->installed ? o->id.inode != head->info.st_ino : fresh))
            add_name(p, o->path, false);
}

static void add_file(struct programs *p, size_t slot, int fd, const struct head *head, bool proven)
{
    char path[PATH_MAX];
    if (path_of(fd, path))
        add_name(p, path, proven);
    p->program.files[slot] = (struct identity){head->info.st_dev, head->info.st_ino};
    add_originals(p, head);
}

static bool is_interpreter(const char *path)
{
    static const char *const NAMES[] = {"sh",   "bash",   "dash", "zsh",  "ksh",    "ash",
                                        "fish", "python", "pypy", "node", "nodejs", "bun",
                                        "perl", "ruby",   "php",  "lua"};
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    size_t size = strcspn(base, "0123456789");
    for (size_t n = 0; n < sizeof NAMES / sizeof *NAMES; n++)
        if (strlen(NAMES[n]) == size && !memcmp(NAMES[n], base, size))
            return true;
    return false;
}

/* Finds what a loader or an interpreter is told to run: the first argument that is such a file.
 * After options it might be only checked or printed, so then it opens no gate. */
static void add_operand(struct programs *p, bool loader, const char *at, const char *end)
{
    for (bool first = true, optioned = false; at < end; at += strlen(at) + 1, first = false) {
        const char *next = at + strlen(at) + 1;
        if (!loader && (!strcmp(at, "-c") || !strcmp(at, "-lc")))
            return;
        if (!loader && !strncmp(at, "-m", 2) && (at[2] || next < end)) {
            char module[300];
            snprintf(module, sizeof module, "/-m/%s", at[2] ? at + 2 : next);
            add_name(p, module, first);
            return;
        }
        if (at[0] == '-') {
            optioned = true;
            continue;
        }
        struct head head;
        int fd = open_inside(p->pid, at);
        bool found = fd >= 0 && read_head(fd, &head) && is_elf(&head) == loader;
        const struct relay *relay = &p->relays[p->pid % 256];
        if (found && !(relay->pid == p->pid && relay->script.inode == head.info.st_ino)) {
            add_spelling(p, at, first);
            add_file(p, 1, fd, &head, first);
        }
        if (fd >= 0)
            close(fd);
        if (found && loader && is_interpreter(at))
            add_operand(p, false, next, end);
        /* What follows an option may be the option's own value. */
        if (!optioned)
            return;
        optioned = false;
        if (found && !loader)
            return;
    }
}

static void begin(struct programs *p, pid_t pid)
{
    p->pid = pid;
    p->program = (struct program){0};
    p->stored = p->likely_count = 0;
}

static const struct program *finish(struct programs *p, const struct head *head,
                                    const char *arguments, const char *end)
{
    bool interprets = false;
    for (size_t n = 0; n < p->program.count; n++)
        interprets |= is_interpreter(p->program.names[n]);
    if (is_elf(head) && (interprets || is_loader(head)))
        add_operand(p, !interprets, arguments, end);
    p->program.proven = p->program.count;
    for (size_t n = 0; n < p->likely_count; n++)
        p->program.names[p->program.count++] = p->likely[n];
    p->program.arguments = arguments;
    p->program.size = (size_t)(end - arguments);
    return &p->program;
}

static const char *after(const char *argument, const char *end)
{
    return argument < end ? argument + strlen(argument) + 1 : end;
}

const struct program *programs_before(struct programs *p, pid_t pid, int fd, const char *path,
                                      const char *asked, const char *argv, size_t size)
{
    struct head head = {0}, inner;
    begin(p, pid);
    add_name(p, path, true);
    if (asked)
        add_spelling(p, asked, true);
    if (read_head(fd, &head))
        add_file(p, 0, fd, &head, true);
    p->relaying = false;
    if (!memcmp(head.bytes, "#!", 2)) {
        char *name = head.bytes + 2 + strspn(head.bytes + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        p->relaying = !strcmp(strrchr(name, '/') ?: "", "/env");
        int interpreter = open_inside(pid, name);
        if (interpreter >= 0 && read_head(interpreter, &inner)) {
            add_spelling(p, name, true);
            add_file(p, 1, interpreter, &inner, true);
        }
        if (interpreter >= 0)
            close(interpreter);
    }
    while (size && argv[size - 1])
        size--;
    return finish(p, &head, after(argv, argv + size), argv + size);
}

static size_t read_all(pid_t pid, const char *name, char **buffer)
{
    char path[40];
    size_t size = 0, room = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t more = 1; fd >= 0 && more > 0; size += more > 0 ? (size_t)more : 0) {
        if (size == room)
            *buffer = state_resize(*buffer, room = room * 4 + 4096);
        more = read(fd, *buffer + size, room - size);
    }
    if (fd >= 0)
        close(fd);
    return size;
}

/* The name that execve was given, which the kernel has put at the top of the new stack. */
static void read_given_name(struct programs *p, char name[PATH_MAX])
{
    size_t size = read_all(p->pid, "auxv", &p->argv);
    memset(name, 0, PATH_MAX);
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, p->argv + at, sizeof entry);
        struct iovec here = {name, PATH_MAX - 1}, there = {(void *)entry.a_un.a_val, PATH_MAX - 1};
        if (entry.a_type == AT_EXECFN)
            syscall(SYS_process_vm_readv, p->pid, &here, 1, &there, 1, 0);
    }
}

const struct program *programs_after(struct programs *p, pid_t pid)
{
    char given[PATH_MAX], link[40];
    struct head head, script;
    begin(p, pid);
    read_given_name(p, given);
    size_t size = read_all(pid, "cmdline", &p->argv);
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    int exe = open(link, O_PATH | O_CLOEXEC);
    if (exe < 0 || !size || p->argv[size - 1] || !read_head(exe, &head)) {
        if (exe >= 0)
            close(exe);
        return NULL;
    }
    /* For a script, the kernel puts the interpreter and its option ahead of the given name. */
    const char *end = p->argv + size, *arguments = after(p->argv, end), *at = arguments;
    int fd = given[0] ? open_inside(pid, given) : -1;
    bool found = fd >= 0 && read_head(fd, &script);
    bool same =
        found && script.info.st_ino == head.info.st_ino && script.info.st_dev == head.info.st_dev;
    while (!same && at < end && strcmp(at, given))
        at = after(at, end);
    bool scripted = !same && at < end;
    if (scripted && found)
        add_file(p, 1, fd, &script, true);
    if (given[0])
        add_spelling(p, given, same || (scripted && found));
    if (scripted) {
        add_spelling(p, p->argv, true);
        p->program.added = (size_t)(after(at, end) - arguments);
    }
    add_file(p, 0, exe, &head, true);
    const char *slash = strrchr(p->argv, '/');
    p->relaying = scripted && found && slash && !strcmp(slash, "/env");
    close(exe);
    if (fd >= 0)
        close(fd);
    return finish(p, &head, arguments, end);
}

void programs_started(struct programs *p)
{
    programs_forget(p, p->pid);
    if (p->relaying)
        p->relays[p->pid % 256] = (struct relay){p->pid, p->program.files[1]};
}

void programs_forget(struct programs *p, pid_t pid)
{
    if (p->relays[pid % 256].pid == pid)
        p->relays[pid % 256].pid = 0;
}
