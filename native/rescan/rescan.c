// Sets the folders on disk against a snapshot's index, on several threads.
//
//     rescan FOLDER THREADS LARGEST [DEVICE INODE]... < INDEX > REPORTS
//
// FOLDER is a descriptor. INDEX is a file of msgpack: the number of folders, and then for each its
// path from FOLDER and its rows, as snapshots/index.py packs them. A folder that gets no report is
// just as its rows say. A file of up to LARGEST bytes that differs only in its times or its inode is
// hashed. With a LARGEST of 0 it runs at the lowest priority.
// Each DEVICE and INODE is one that snapshots leave out.
//
// It follows no link and writes nothing, and whatever it can't tell it reports as different.
#include "core/base.h"
#include "core/sha256.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum { MOST_THREADS = 8 };
enum { DIFFERS = -1, UNOPENED = -2 };

struct report {
    uint32_t folder;
    int32_t row; /* of the file that was hashed, or one of the two above */
    int64_t modified_ns, changed_ns;
    uint64_t inode;
    int64_t read_ns;
    char sha256[64];
};

struct span {
    const unsigned char *at, *end;
};

struct row {
    struct span name;
    uint64_t mode, size, modified_ns, changed_ns, inode;
};

struct job {
    int top;
    uint64_t largest;
    size_t hidden_count, folder_count;
    struct identity *hidden;
    struct {
        struct span path, rows;
    } *folders;
    atomic_size_t next;
};

static struct span take(struct span *from, uint64_t size)
{
    if (size > (uint64_t)(from->end - from->at))
        errno = EINVAL, die("rescan: the index is cut short");
    from->at += size;
    return (struct span){from->at - size, from->at};
}

/* A msgpack integer, or the length of a string, of bytes or of an array. */
static uint64_t take_number(struct span *from)
{
    unsigned tag = *take(from, 1).at, width;
    switch (tag) {
    case 0x00 ... 0x7f:
    case 0xe0 ... 0xff:
        return (int8_t)tag;
    case 0x90 ... 0x9f:
        return tag & 15;
    case 0xa0 ... 0xbf:
        return tag & 31;
    case 0xc4 ... 0xc6:
    case 0xcc ... 0xd3:
        width = 1 << (tag & 3);
        break;
    case 0xd9 ... 0xdb:
        width = 1 << (tag - 0xd9);
        break;
    case 0xdc ... 0xdd:
        width = 2 << (tag - 0xdc);
        break;
    default:
        errno = EINVAL, die("rescan: the index is malformed");
    }
    struct span digits = take(from, width);
    uint64_t number = tag >= 0xd0 && tag <= 0xd3 && *digits.at & 0x80 ? -1 : 0;
    while (digits.at < digits.end)
        number = number << 8 | *digits.at++;
    return number;
}

static struct span take_text(struct span *from)
{
    return take(from, take_number(from));
}

static struct row take_row(struct span *from)
{
    struct row row;
    take_number(from);
    row.name = take_text(from);
    row.mode = take_number(from);
    row.size = take_number(from);
    row.modified_ns = take_number(from);
    row.changed_ns = take_number(from);
    row.inode = take_number(from);
    return row;
}

/* UTF-8 sorts as its code points do, which is the order of the rows. */
static int by_name(const void *name, const void *row)
{
    struct span known = ((const struct row *)row)->name;
    size_t length = known.end - known.at;
    return strncmp(name, (const char *)known.at, length) ?: ((const char *)name)[length] != 0;
}

static bool is_nanoseconds(struct timespec time, int64_t *nanoseconds)
{
    return !__builtin_mul_overflow(time.tv_sec, 1000000000, nanoseconds) &&
           !__builtin_add_overflow(*nanoseconds, time.tv_nsec, nanoseconds);
}

static bool take_status(const struct job *job, const struct stat *status, const struct row *row,
                        struct report *report)
{
    for (size_t i = 0; i < job->hidden_count; i++)
        if (job->hidden[i].inode == status->st_ino && job->hidden[i].device == status->st_dev)
            return false;
    report->inode = status->st_ino;
    return status->st_mode == row->mode &&
           (S_ISDIR(row->mode) || ((uint64_t)status->st_size == row->size &&
                                   is_nanoseconds(status->st_mtim, &report->modified_ns) &&
                                   is_nanoseconds(status->st_ctim, &report->changed_ns)));
}

static void send_report(const struct report *report)
{
    if (fwrite(report, sizeof *report, 1, stdout) != 1)
        die("rescan: can't report");
}

/* Whether the entry is as its row says, or else has been hashed. */
static bool check_entry(const struct job *job, int folder, const char *name, const struct row *row,
                        struct report report)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
        !take_status(job, &status, row, &report))
        return false;
    if (S_ISDIR(row->mode) ||
        (row->changed_ns && row->changed_ns == (uint64_t)report.changed_ns &&
         row->modified_ns == (uint64_t)report.modified_ns && row->inode == report.inode))
        return true;
    if (!S_ISREG(row->mode) || !job->largest || row->size > job->largest)
        return false;
    report.read_ns = now_ns(CLOCK_REALTIME);
    // It may have become a FIFO since, or be under a lease.
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    // The times from before the reading: a write during it shows at the next scan.
    char hex[65];
    bool hashed = !fstat(file, &status) && take_status(job, &status, row, &report) &&
                  sha256_of_start(file, row->size, hex);
    close(file);
    if (hashed) {
        memcpy(report.sha256, hex, sizeof report.sha256);
        send_report(&report);
    }
    return hashed;
}

static bool check_entries(const struct job *job, int folder, uint32_t number,
                          const struct row *rows, size_t count)
{
    _Alignas(struct dirent) char entries[32768];
    size_t seen = 0;
    bool same = true;
    for (int size; (size = getdents(folder, (struct dirent *)entries, sizeof entries));) {
        if (size < 0)
            return false;
        for (char *at = entries; at < entries + size; at += ((struct dirent *)at)->d_reclen) {
            const char *name = ((struct dirent *)at)->d_name;
            if (!strcmp(name, ".") || !strcmp(name, ".."))
                continue;
            const struct row *row = bsearch(name, rows, count, sizeof *rows, by_name);
            // In a row, a character that starts with this byte may stand for other bytes.
            same &= row && !strchr(name, '\xee') &&
                    check_entry(job, folder, name, row,
                                (struct report){.folder = number, .row = row - rows});
            seen++;
        }
    }
    return same && seen == count;
}

static int open_folder(const struct job *job, struct span path)
{
    char name[PATH_MAX] = ".";
    size_t length = path.end - path.at;
    if (length >= sizeof name)
        return -1;
    memcpy(name, path.at, length);
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY,
                           .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH};
    return syscall(SYS_openat2, job->top, name, &how, sizeof how);
}

static void *check_folders(void *shared)
{
    struct job *job = shared;
    struct row *rows = NULL;
    for (size_t number, room = 0; (number = job->next++) < job->folder_count;) {
        struct span packed = job->folders[number].rows;
        size_t count = take_number(&packed);
        if (count >= room)
            rows = reallocate(rows, (room = 2 * count + 1) * sizeof *rows);
        for (size_t i = 0; i < count; i++)
            rows[i] = take_row(&packed);
        int folder = open_folder(job, job->folders[number].path);
        if (folder < 0 || !check_entries(job, folder, number, rows, count))
            send_report(&(struct report){.folder = number, .row = folder < 0 ? UNOPENED : DIFFERS});
        if (folder >= 0)
            close(folder);
    }
    free(rows);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errno = EINVAL, die("rescan FOLDER THREADS LARGEST [DEVICE INODE]...");
    struct job job = {.top = atoi(argv[1]), .largest = strtoull(argv[3], NULL, 10)};
    job.hidden = allocate(argc * sizeof *job.hidden);
    for (int i = 4; i + 1 < argc; i += 2)
        job.hidden[job.hidden_count++] =
            (struct identity){strtoull(argv[i], NULL, 10), strtoull(argv[i + 1], NULL, 10)};

    struct words input = read_to_end(0);
    struct span index = {(unsigned char *)input.bytes, (unsigned char *)input.bytes + input.size};
    job.folder_count = take_number(&index);
    job.folders = allocate(job.folder_count * sizeof *job.folders);
    for (size_t i = 0; i < job.folder_count; i++) {
        job.folders[i].path = take_text(&index);
        job.folders[i].rows = take_text(&index);
    }

    if (!job.largest) /* nobody waits for it */
        setpriority(PRIO_PROCESS, 0, 19);
    static char output[1 << 16];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    pthread_t threads[MOST_THREADS - 1];
    long cores = atoi(argv[2]), started = 0;
    while (started + 1 < cores && started + 1 < MOST_THREADS &&
           !pthread_create(&threads[started], NULL, check_folders, &job))
        started++;
    check_folders(&job);
    while (started)
        pthread_join(threads[--started], NULL);
    return fflush(stdout) != 0;
}
