#include "core/files.h"

#include "core/events.h"
#include "core/output.h"
#include "core/paths.h"
#include "core/shapes.h"
#include "core/spec.h"

void locate(struct task *task, int folder, int path, unsigned how, struct place *place)
{
    const uint64_t *args = task->call.args;
    int dirfd = folder == NO ? AT_FDCWD : (int)args[folder];
    char text[PATH_MAX];
    *text = 0;
    int error = path == NO ? 0 : task_string(task, args[path], text, sizeof text);
    if (error) {
        place->error = error;
        place->unresolved = true;
        strcpy(place->path, text);
    } else if (path == NO || (!*text && how & EMPTY_IS_FD)) {
        place_of_fd(task, dirfd, place);
    } else {
        bool follow = how & FOLLOWING || (how & LOOKING && *text && strchr(text, 0)[-1] == '/');
        place_find(task, dirfd, text, follow, how & IN_ROOT, place);
    }
}

/* Those that the registers hold. */
void file_arguments(struct task *task)
{
    struct act *act = task->act;
    const struct call *call = &task->call;
    const struct shape *shape = shape_of(call->number);
    act->flags = shape->flags == NO ? 0 : (uint32_t)call->args[shape->flags];
    act->mode = shape->mode == NO ? 0 : (uint16_t)call->args[shape->mode];
#ifdef __x86_64__
    if (call->number == SYS_creat)
        act->flags = O_CREAT | O_WRONLY | O_TRUNC;
    if (call->number == SYS_rmdir)
        act->flags = AT_REMOVEDIR;
#endif
}

bool opens_to_write(uint64_t flags)
{
    return !(flags & O_PATH) && flags & (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT);
}

static void record_open(struct task *task, long result)
{
    struct act *act = task->act;
    struct place *place = &act->place;
    bool created = result >= 0 && (act->kind == MKNOD || (act->flags & O_CREAT && !act->existed));
    if (result >= 0 && act->kind == OPEN && !act->notified && !act->foreseen) {
        /* The descriptor tells what the kernel opened, whatever has become of the argument. */
        place_of_fd(task, result, &act->other);
        if (!*act->other.path)
            place->facts = act->other.facts;
        else
            place = &act->other;
        act->place.unresolved &= !*act->other.path;
    }
    bool writes = act->kind == MKNOD || opens_to_write(act->flags);
    act_event("open", task, result);
    event_text("path", place->path);
    event_text("access", writes ? "write" : "read");
    event_unsigned("flags", act->flags);
    event_flag("created", created);
    if (place->facts.mode) {
        event_unsigned("device", place->facts.id.device);
        event_unsigned("inode", place->facts.id.inode);
        event_unsigned("mount", place->facts.mount);
    }
    event_end();
    /* Under the eBPF sensor the task has moved on, and its record tells this. */
    if (result >= 0 && writes && !spec->collects &&
        (act->place.indirect || !S_ISREG(place->facts.mode)))
        output_opened(task, &place->facts);
}

static void record_rename(struct task *task, long result, const char *from, const char *to)
{
    act_event("rename", task, result);
    event_text("path", from);
    event_text("to", to);
    event_end();
}

static void record_mount(struct task *task, long result)
{
    struct act *act = task->act;
    act_event("mount", task, result);
    event_text("source", *act->other.path ? act->other.path : act->given);
    event_text("filesystem",
               task->call.number == SYS_mount ? act->filesystem : syscalls[task->call.number].name);
}

void file_finish(struct task *task, long result)
{
    struct act *act = task->act;
    switch (act->kind) {
    case OPEN:
    case MKNOD:
        return record_open(task, result);
    case RENAME:
        record_rename(task, result, act->place.path, act->other.path);
        if (act->flags & RENAME_EXCHANGE)
            record_rename(task, result, act->other.path, act->place.path);
        return;
    case UNLINK:
        act_event("unlink", task, result);
        event_flag("folder", act->flags & AT_REMOVEDIR);
        break;
    case LINK:
    case SYMLINK:
        act_event("link", task, result);
        event_text("target", act->kind == LINK ? act->other.path : act->given);
        event_flag("symbolic", act->kind == SYMLINK);
        break;
    case CHMOD:
        act_event("chmod", task, result);
        event_unsigned("mode", act->mode & 07777);
        break;
    case MOUNT:
        record_mount(task, result);
        break;
    default:
        act_event(act->kind == MKDIR ? "mkdir" : "truncate", task, result);
    }
    event_text("path", act->place.path);
    event_end();
}
