#include "helper/filesystems.h"

#include <sys/fanotify.h>

#include "helper/execs.h"

#define IGNORE_FOR_GOOD (0x400 /* FAN_MARK_IGNORE, since Linux 6.0 */ | FAN_MARK_IGNORED_SURV_MODIFY)

bool filesystems_heed(int handle)
{
    static int by_handles = -1;
    const unsigned how = FAN_MARK_ADD | FAN_MARK_FILESYSTEM | IGNORE_FOR_GOOD;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    if (by_handles < 0)
        by_handles = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_FID, O_RDONLY);
    /* For chmod. A filesystem that has no file handles refuses it. */
    fanotify_mark(by_handles, how, FAN_ATTRIB | FAN_ONDIR, AT_FDCWD, path);
    /* With any mark at all, changes to names are told too. */
    return !fanotify_mark(execs_group(), how, FAN_OPEN | FAN_MODIFY | FAN_ONDIR, AT_FDCWD, path);
}
