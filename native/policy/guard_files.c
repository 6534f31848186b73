/* The guard's part for opening, changing and moving files. */
#include "guard.h"
#include "guard_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* False for what is no file to a policy: /dev/null, a terminal, and the like. */
static bool describe(const struct guard_file *given, struct file *file)
{
    struct stat info = {0};
    if (given->fd >= 0 && fstat(given->fd, &info))
        info = (struct stat){0};
    *file =
        (struct file){given->path, given->asked, {info.st_dev, info.st_ino}, S_ISDIR(info.st_mode)};
    if (S_ISFIFO(info.st_mode) && given->path[0] != '/') /* by /dev/stdout: labels, but no rules */
        file->path = "", file->asked = NULL;
    /* Such a spelling says nothing of where the file is. */
    if (file->asked && (strstr(file->asked, "/../") || !strncmp(file->asked, "/proc/", 6) ||
                        !strncmp(file->asked, "/dev/", 5)))
        file->asked = NULL;
    return !S_ISCHR(info.st_mode);
}

static void learn(struct guard *g, int fd, const struct file *file)
{
    if (!file->folder && evaluator_restricts(g->evaluator, file->path))
        programs_learn(&g->programs, fd, file->path, false);
}

struct ruling guard_open(struct guard *g, pid_t pid, const struct guard_file *given, int access)
{
    struct file file;
    return describe(given, &file) ? ruling_of(evaluator_open(g->evaluator, pid, &file, access))
                                  : ALLOWED;
}

void guard_opened(struct guard *g, pid_t pid, const struct guard_file *given, int access,
                  bool created)
{
    struct file file;
    if (!describe(given, &file))
        return;
    if (access & ACCESS_READ)
        learn(g, given->fd, &file);
    evaluator_opened(g->evaluator, pid, &file, access, created);
}

struct move {
    struct guard *guard;
    pid_t pid;
    bool link, done;
    struct verdict verdict;
    char from[PATH_MAX], to[PATH_MAX];
};

static void move_one(struct move *m, const struct file *file, const struct file *to)
{
    if (m->done) {
        evaluator_moved(m->guard->evaluator, m->pid, file, to, m->link);
        return;
    }
    struct verdict v = evaluator_move(m->guard->evaluator, m->pid, file, to, m->link);
    if (v.effect > m->verdict.effect) {
        m->verdict = v;
        m->verdict.target = strcpy(m->guard->target, v.target);
    }
}

/* Moving a folder moves all that is in it. One that can't be listed could hide anything. */
static void move_contents(struct move *m, int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    size_t from = strlen(m->from), to = strlen(m->to);
    bool whole = folder;
    for (struct dirent *entry;
         whole && m->verdict.effect < EFFECT_BLOCK && (entry = readdir(folder));) {
        struct stat info;
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        whole = (from > to ? from : to) + strlen(entry->d_name) + 2 <= PATH_MAX &&
                !fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW);
        if (!whole)
            break;
        sprintf(m->from + from, "/%s", entry->d_name);
        sprintf(m->to + to, "/%s", entry->d_name);
        struct file file = {m->from, NULL, {info.st_dev, info.st_ino}, S_ISDIR(info.st_mode)};
        move_one(m, &file, &(struct file){m->to, NULL, {0, 0}, file.folder});
        if (file.folder)
            move_contents(m, fd, entry->d_name);
    }
    m->from[from] = m->to[to] = '\0';
    if (!whole && m->verdict.effect < EFFECT_BLOCK)
        m->verdict = (struct verdict){
            EFFECT_BLOCK, 0, 0, "unreadable-folder", "write", strcpy(m->guard->target, m->from)};
    if (folder)
        closedir(folder);
}

static struct ruling change(struct guard *g, pid_t pid, enum change kind,
                            const struct guard_file *given, const struct guard_file *given_to,
                            bool done)
{
    struct file file, to;
    describe(given, &file);
    if (kind == CHANGE_WRITE || kind == CHANGE_UNLINK) {
        if (!done)
            return ruling_of(evaluator_touch(g->evaluator, pid, &file, kind == CHANGE_UNLINK));
        evaluator_touched(g->evaluator, pid, &file, kind == CHANGE_UNLINK);
        return ALLOWED;
    }
    struct move m = {g, pid, kind == CHANGE_LINK, done, {0}, "", ""};
    describe(given_to, &to);
    if (done)
        learn(g, given->fd, &file);
    move_one(&m, &file, &to);
    if (file.folder && evaluator_has_file_patterns(g->evaluator)) {
        snprintf(m.from, sizeof m.from, "%s", file.path[1] ? file.path : "");
        snprintf(m.to, sizeof m.to, "%s", to.path[1] ? to.path : "");
        move_contents(&m, given->fd, ".");
    }
    return ruling_of(m.verdict);
}

struct ruling guard_change(struct guard *g, pid_t pid, enum change kind,
                           const struct guard_file *file, const struct guard_file *to)
{
    return change(g, pid, kind, file, to, false);
}

void guard_changed(struct guard *g, pid_t pid, enum change kind, const struct guard_file *file,
                   const struct guard_file *to)
{
    change(g, pid, kind, file, to, true);
}
