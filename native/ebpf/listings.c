#include "ebpf/listings.h"

#include <dirent.h>
#include <linux/bpf.h>

#include "core/act.h"
#include "core/files.h"
#include "core/shapes.h"
#include "core/spec.h"
#include "core/table.h"
#include "ebpf/programs/policy_records.h"

static struct table owners;

static bool tell(struct listed *listed, uint32_t step)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    listed->step = step;
    request.test.prog_fd = spec->listed;
    request.test.ctx_in = (uint64_t)listed;
    request.test.ctx_size_in = sizeof *listed;
    return !syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) && !request.test.retval;
}

/* Adds the file at `handle`, and all that is in it. */
static bool add(struct listed *listed, int handle)
{
    listed->fd = handle;
    if (handle < 0 || listed->number > LISTED_FILES || !tell(listed, LIST_ADD))
        return false;
    listed->number++;
    int fd = openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOTDIR;
    DIR *folder = fdopendir(fd);
    if (!folder)
        return close(fd), false;
    size_t at = listed->size;
    bool whole = true;
    for (struct dirent *entry; whole && (errno = 0, entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        listed->size = at + snprintf(listed->path + at, LISTED_BYTES - at, "/%s", entry->d_name);
        int inner = openat(fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        whole = listed->size < LISTED_BYTES && add(listed, inner);
        close(inner);
    }
    whole = whole && !errno;
    closedir(folder);
    return whole;
}

/* A list that is not whole has no end, and the hook does without it. */
static void list(struct task *task, int folder, int path, int side)
{
    struct place *place = &task->act->place;
    locate(task, folder, path, 0, place);
    if (!place->error && S_ISDIR(place->facts.mode)) {
        struct listed listed = {.list = 2 * task->tid + side};
        int handle = reopen(place, O_PATH);
        table_add(&owners, (struct identity){0, task->tid}, 1);
        if (add(&listed, handle))
            tell(&listed, LIST_END);
        close(handle);
    }
    place_close(place);
}

void listings_make(struct task *task)
{
    const struct shape *shape = shape_of(task->call.number);
    list(task, shape->folder, shape->path, 0);
    if (task->call.number == SYS_renameat2 && task->call.args[4] & 2 /* RENAME_EXCHANGE */)
        list(task, shape->other_folder, shape->other_path, 1);
}

void listings_drop(const struct task *task)
{
    struct identity owner = {0, task->tid};
    if (!table_find(&owners, owner))
        return;
    for (int side = 0; side < 2; side++)
        tell(&(struct listed){.list = 2 * task->tid + side}, LIST_DROP);
    table_remove(&owners, owner);
}
