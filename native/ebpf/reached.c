#include "ebpf/reached.h"

#include <linux/openat2.h>
#include <sys/sysmacros.h>

#include "core/names.h"
#include "core/paths.h"
#include "core/spec.h"
#include "ebpf/helper_link.h"
#include "ebpf/notes.h"
#include "ebpf/spots.h"

static int run_root = -1; /* -1 unless its filesystems are heeded */

static void heed(int root, const char *point, uint64_t id)
{
    static uint64_t devices[64];
    static size_t count;
    int handle = open_plainly(root, *point ? point : "/", O_PATH, 0, RESOLVE_IN_ROOT);
    struct facts facts;
    bool fresh = facts_of(handle, "", &facts) && facts.mount == id;
    for (size_t i = 0; i < count && i < COUNT(devices); i++)
        fresh &= devices[i] != facts.id.device;
    if (fresh && helper_heed(handle))
        devices[count++ % COUNT(devices)] = facts.id.device;
    else if (fresh)
        record_gap(1, "a filesystem can't be watched, so a race could falsify the acts on it");
    close(handle);
    run_root = root;
}

void reached_start(void)
{
    if (spec->witnessed)
        each_mount_of_run(heed);
}

void reached_take(const struct task *task, const struct record *record, struct reading reading)
{
    struct spot **kept = &notes_of(task)->reached[record->number & 1];
    size_t size = reading.end - reading.at;
    *kept = memcpy(reallocate(*kept, size), reading.at, size);
}

/* NULL if there is none, or its record was lost. */
const struct spot *reached_spot(const struct task *task, const struct record *record, int which)
{
    const struct notes *notes = record->marks & REACHED_1 << which ? notes_find(task) : NULL;
    return notes && record->result >= 0 ? notes->reached[which] : NULL;
}

static uint64_t device_of(const struct spot *spot)
{
    return makedev(spot->device >> 20, spot->device & 0xfffff);
}

static bool is_where(const struct place *place, const struct spot *spot)
{
    return same_file(place->facts.id, (struct identity){device_of(spot), spot->inode});
}

/* The walk's name stays if it is one of those that the run has for the place. */
static void rename_place(struct place *place, const struct spot *spot)
{
    static char within[NAME_BYTES];
    if (spot->marks & NAMELESS) {
        place->unresolved = true;
        return;
    }
    if (!is_where(place, spot))
        place->facts = (struct facts){.id = {device_of(spot), spot->inode}, .mode = spot->mode};
    spot_link(spot, within);
    if (spot->rest)
        path_append(within, spot_text(spot));
    if (place->unresolved)
        *place->path = place->unresolved = false;
    name_from_within(within, place);
    if (!*place->path) /* on a filesystem that was mounted inside */
        place->unresolved = strcpy(place->path, within);
}

static bool link_reads(const char *path, const char *text)
{
    char found[PATH_MAX];
    int link = open_plainly(run_root, path, O_PATH | O_NOFOLLOW, 0, RESOLVE_IN_ROOT);
    ssize_t length = readlinkat(link, "", found, sizeof found);
    close(link);
    return length == (ssize_t)strlen(text) && !memcmp(found, text, length);
}

/* Whether fsnotify must have been told of the act, if it was where the walk has led. */
static bool was_due(const struct act *act, const struct spot *walked)
{
    if (run_root < 0 || act->kind == MOUNT || (act->kind == OPEN && act->flags & O_PATH) ||
        (act->kind == RENAME && !strcmp(act->place.path, act->other.path)))
        return false;
    return walked->heeded & (act->kind == CHMOD ? FS_ATTRIB : FS_OPEN);
}

/* For an act that has succeeded. An open's place is the one reached already. */
void reached_correct(struct task *task, const struct record *record, const struct spot *walked)
{
    struct act *act = task->act;
    bool reversed = act->kind == RENAME && act->flags & RENAME_EXCHANGE; /* the second move's */
    const struct spot *place = reached_spot(task, record, reversed);
    const struct spot *other = reached_spot(task, record, !reversed);
    if (!place)
        act->place.unresolved |= was_due(act, walked);
    else if (act->kind != OPEN)
        rename_place(&act->place, place);
    if (other && !(act->kind == LINK && is_where(&act->other, other)))
        rename_place(&act->other, other);
    if (act->kind == SYMLINK && place && run_root >= 0 && !(record->marks & COPIED))
        act->other.unresolved |= !link_reads(act->place.path, act->given);
}
