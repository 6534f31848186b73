/* Stands before the real runc inside a microVM, so that containers trust the run's certificate. It
 * adds a mount under /dev, which leaves nothing in an image, and variables that lead there.
 */
#include "core/base.h"

#define GIVEN "/run/firsthand/containers" /* by firsthand/isolation/microvm/containers.py */
#define MOUNT                                                                                      \
    ",{\"destination\":\"/dev/firsthand\",\"type\":\"bind\",\"source\":\"" GIVEN "\","             \
    "\"options\":[\"bind\",\"ro\"]}"

/* The bracket that closes the list which begins here. */
static char *end_of_list(char *at)
{
    for (int depth = 1, in_text = 0; *at; at++) {
        if (in_text && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_text = !in_text;
        else if (!in_text && !(depth += (*at == '[') - (*at == ']')))
            return at;
    }
    return NULL;
}

/* Engines write JSON without spaces, and in a JSON string no quote stands bare. Of two variables
 * with one name, runc keeps the later, so the container's own prevail. */
static void insert(const char *path, const char *key, const char *items, bool at_end)
{
    struct words text = read_to_end(open(path, O_RDONLY));
    char *list = strstr(text.bytes, key), *at = list ? list + strlen(key) : NULL;
    if (!at || *at == ']' || strstr(text.bytes, items) || (at_end && !(at = end_of_list(at))))
        return;
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%.*s%s%s", (int)(at - text.bytes), text.bytes, items, at) < 0 || fclose(file))
        die(path);
}

int main(int argc, char **argv)
{
    char path[PATH_MAX], *folders;
    const char *variables = read_to_end(open(GIVEN "/variables", O_RDONLY)).bytes;
    for (int i = 1; i + 1 < argc; i++) {
        bool is_bundle = !strcmp(argv[i], "--bundle");
        snprintf(path, sizeof path, "%s%s", argv[i + 1], is_bundle ? "/config.json" : "");
        if (is_bundle)
            insert(path, "\"mounts\":[", MOUNT, true);
        if (is_bundle || !strcmp(argv[i], "--process"))
            insert(path, "\"env\":[", variables, false);
    }
    struct stat ours, found;
    if (stat("/proc/self/exe", &ours) || asprintf(&folders, "%s:/usr/sbin:/usr/bin", getenv("PATH") ?: "") < 0)
        die("runc");
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        snprintf(path, sizeof path, "%s/runc", folder);
        if (*folder == '/' && !stat(path, &found) && found.st_ino != ours.st_ino)
            execv(path, argv);
    }
    dprintf(2, "runc: command not found\n");
    return 127;
}
