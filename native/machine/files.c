#include "machine/files.h"

#include <ftw.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "machine/settings.h"

#define SHARED "trans=virtio,version=9p2000.L,msize=512000,access=client,noxattr,nodevmap,cache="
#define LAYERS "lowerdir=/patch:/steady,upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on"

static void mount_at(const char *source, const char *path, const char *type, long flags,
                     const char *options)
{
    mkdir(path, 0755);
    if (mount(source, path, type, flags, options))
        die(path);
}

void files_mount_kernels(void)
{
    char terminals[64];
    bool is_root = !settings_number("uid");
    snprintf(terminals, sizeof terminals, "uid=%d,mode=600,ptmxmode=666",
             is_root ? ID_OF_ROOT : ID_OF_USER);
    mount_at("proc", "/proc", "proc", 0, NULL);
    mount_at("sysfs", "/sys", "sysfs", 0, NULL);
    mount_at("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, "nsdelegate");
    mount_at("dev", "/dev", "devtmpfs", 0, NULL);
    mount_at("devpts", "/dev/pts", "devpts", 0, terminals);
}

/* An earlier run in a named sandbox may have left a link anywhere on the way, and we follow none.
 * With a `kind`, makes the way and such a file at its end. Returns the folder that holds it. */
static int clear_way(const char *top, char *path, mode_t kind, char **name)
{
    int folder = open(top, O_PATH | O_DIRECTORY);
    for (path += *path == '/'; folder >= 0;) {
        struct stat status;
        *name = strsep(&path, "/");
        mode_t wanted = path ? S_IFDIR : kind;
        bool exists = !fstatat(folder, *name, &status, AT_SYMLINK_NOFOLLOW);
        if (kind && (!exists || (status.st_mode & S_IFMT) != wanted)) {
            unlinkat(folder, *name, exists && S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
            if (wanted == S_IFDIR ? mkdirat(folder, *name, 0755) : mknodat(folder, *name, 0644, 0))
                die(*name);
            fchownat(folder, *name, ID_OF_ROOT, ID_OF_ROOT, AT_SYMLINK_NOFOLLOW);
        }
        if (!path)
            break;
        int next = openat(folder, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
        close(folder);
        folder = next;
    }
    return folder;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

/* What belongs to one run alone, such as its certificate, must not be covered by an earlier one's. */
static void forget(const char *path)
{
    char *name, whole[PATH_MAX];
    int folder = clear_way("/disk/upper", strdupa(path), 0, &name);
    snprintf(whole, sizeof whole, "/proc/self/fd/%d/%s", folder, name);
    if (folder >= 0)
        nftw(whole, remove_one, 64, FTW_DEPTH | FTW_PHYS);
    close(folder);
}

static void put_inside(const char *source, const char *path, const char *type, const char *options)
{
    struct stat status = {.st_mode = S_IFDIR};
    char *name, place[PATH_MAX];
    if (!type && stat(source, &status))
        die(path);
    int folder = clear_way(SYSTEM, strdupa(path), S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, &name);
    snprintf(place, sizeof place, "/proc/self/fd/%d/%s", folder, name);
    if (mount(source, place, type, type ? 0 : MS_BIND, options))
        die(path);
    close(folder);
}

static void make_folder(const char *path, mode_t mode)
{
    if (!mkdir(path, mode) && chown(path, ID_OF_ROOT, ID_OF_ROOT))
        die(path);
}

static void add_devices(void)
{
    static const struct { const char *name; int major, minor; } NODES[] = {
        {"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9},
        {"tty", 5, 0},
    };
    static const char *const LINKS[][2] = {
        {"ptmx", "pts/ptmx"}, {"fd", "/proc/self/fd"}, {"stdin", "fd/0"}, {"stdout", "fd/1"},
        {"stderr", "fd/2"},
    };
    char owner[64];
    snprintf(owner, sizeof owner, "mode=755,uid=%d,gid=%d", ID_OF_ROOT, ID_OF_ROOT);
    put_inside("dev", "/dev", "tmpfs", owner);
    int dev = open(SYSTEM "/dev", O_PATH);
    for (size_t i = 0; i < COUNT(NODES); i++)
        if (mknodat(dev, NODES[i].name, S_IFCHR | 0666, makedev(NODES[i].major, NODES[i].minor)) ||
            fchownat(dev, NODES[i].name, ID_OF_ROOT, ID_OF_ROOT, 0))
            die(NODES[i].name);
    for (size_t i = 0; i < COUNT(LINKS); i++)
        if (symlinkat(LINKS[i][1], dev, LINKS[i][0]))
            die(LINKS[i][0]);
    close(dev);
    put_inside("/dev/pts", "/dev/pts", NULL, NULL);
    put_inside("shm", "/dev/shm", "tmpfs", "mode=1777");
}

void files_assemble(void)
{
    char path[PATH_MAX + 16];
    bool lasts = settings_number("lasts");
    mount_at("steady", "/steady", "9p", MS_RDONLY, SHARED "loose");
    mount_at("live", LIVE, "9p", 0, SHARED "mmap");
    mount_at("/dev/vda", "/disk", "ext4", MS_NOATIME, "discard,noinit_itable");
    make_folder("/disk/upper", 0755);
    make_folder("/disk/work", 0700);
    for (char **each = settings_all("forget"); lasts && *each; each++)
        forget(*each);
    for (char **each = settings_all("opaque"); *each; each++) {
        snprintf(path, sizeof path, "/patch%s", *each);
        setxattr(path, "trusted.overlay.opaque", "y", 1, 0);
    }
    mount_at("system", SYSTEM, "overlay", 0, lasts ? LAYERS : LAYERS ",volatile");
    /* An overlay can't hold another's writable layer. */
    for (char **each = settings_all("on_disk"); *each; each++) {
        snprintf(path, sizeof path, "/disk/%s", strrchr(*each, '/') + 1);
        make_folder(path, 0711);
        put_inside(path, *each, NULL, NULL);
    }
    add_devices();
    for (char **each = settings_all("bind"); *each; each++) /* /live/PATH or /steady/PATH */
        put_inside(*each, strchr(*each + 1, '/'), NULL, NULL);
    put_inside("sysfs", "/sys", "sysfs", NULL);
    put_inside("proc", "/proc", "tmpfs", NULL); /* a place for that of its pid namespace */
    umount(SYSTEM "/proc");
}

void files_save(void)
{
    syncfs(open(LIVE, O_RDONLY | O_DIRECTORY));
    if (settings_number("lasts"))
        sync();
}
