#include "core/place.h"

#include "core/kernel.h"
#include "core/proc.h"

int reopen(const struct place *place, int flags)
{
    if (*place->name)
        return openat(place->folder, place->name, flags | O_NOFOLLOW);
    char number[16];
    snprintf(number, sizeof number, "%d", place->folder);
    return openat(proc_our_descriptors(), number, flags);
}

void place_close(struct place *place)
{
    if (place->folder >= 0)
        close(place->folder);
    if (place->handle >= 0)
        close(place->handle);
    place->folder = place->handle = -1;
}

/* Adds components to a path, taking "." and ".." by their spelling. */
void path_append(char *path, const char *rest)
{
    size_t used = strcmp(path, "/") ? strlen(path) : 0;
    for (size_t length; *(rest += strspn(rest, "/")); rest += length) {
        length = strcspn(rest, "/");
        if (length == 2 && !strncmp(rest, "..", 2)) {
            while (used && path[--used] != '/')
                ;
        } else if ((length != 1 || *rest != '.') && used + length + 2 <= NAME_BYTES) {
            path[used++] = '/';
            memcpy(path + used, rest, length);
            used += length;
        }
    }
    strcpy(path + used, used ? "" : "/");
}

void place_clear(struct place *place)
{
    place->folder = place->handle = -1;
    place->error = 0;
    place->facts = (struct facts){0};
    place->indirect = place->slash = place->unresolved = false;
    *place->name = *place->path = *place->asked = 0;
}

void place_name_handle(struct place *place)
{
    facts_of(place->folder, "", &place->facts);
    place->unresolved = !name_of(place->folder, place->path, PATH_MAX + 1);
    size_t length = strlen(place->path), mark = strlen(" (deleted)");
    bool nameless =
        !place->facts.links || (kernel->links_memfds && !strncmp(place->path, "/memfd:", 7));
    if (nameless && length > mark && !strcmp(place->path + length - mark, " (deleted)"))
        place->path[length - mark] = 0;
}

void place_of_handle(int handle, struct place *place)
{
    place_clear(place);
    place->folder = handle;
    place->indirect = true;
    if (place->folder >= 0)
        return place_name_handle(place);
    place->error = errno;
    place->unresolved = true;
}
