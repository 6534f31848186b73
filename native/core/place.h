/* A path that has been resolved: a handle on its folder, its last name, and its full name. No
 * state. */
#pragma once

#include "core/facts.h"

#define NAME_BYTES (2 * PATH_MAX) /* a folder's path, and a relative path from there */

struct place {
    int folder;       /* O_PATH; or the file itself if `name` is empty; -1 if not reached */
    int handle;       /* O_PATH of the file, once the guard has needed it; else -1 */
    char name[NAME_MAX + 2];
    int error;        /* why the folder was not reached, or else why the file is not there */
    struct facts facts;
    bool indirect;    /* reached through a link that only the kernel may follow, as /proc's are */
    bool slash;       /* the path ended in one */
    bool unresolved;
    char path[NAME_BYTES];
    char asked[NAME_BYTES]; /* for the guard, if the way led through a link */
};

int reopen(const struct place *place, int flags);
void place_close(struct place *place);
void path_append(char *path, const char *rest);
void place_clear(struct place *place);
void place_name_handle(struct place *place);
void place_of_handle(int handle, struct place *place);
