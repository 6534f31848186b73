/* falsify ACT HOW TURNS: acts on A/0, A/1 and so on, while a second thread keeps turning A into B.
 *
 * HOW says what that thread changes: the `argument` in memory, a `link` on the way, the `folder`
 * that a descriptor stands for, the `cwd`, or the `descriptor` that an open has just returned.
 * What leaves no trace in the folders is printed: an A or a B for each turn.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define IS(word, text) (!strcmp(word, text))
enum { SHIFTING = 50, NEXT = 5 }; /* descriptors */

static char name[64] = "A";
static struct sockaddr_in address = {AF_INET};
static int top, folders[2];
static volatile unsigned swaps;

static void *swap(void *how)
{
    for (;; swaps++) {
        int side = rand() % 2; /* in turn, it could fall into step with the acts */
        if (IS(how, "argument")) {
            *(volatile char *)name = "AB"[side];
            *(volatile short *)&address.sin_port = htons("AB"[side]);
        } else if (IS(how, "link")) {
            renameat2(top, "via", top, side ? "other" : "via", RENAME_EXCHANGE);
        } else if (IS(how, "folder")) {
            dup2(folders[side], SHIFTING);
        } else if (IS(how, "cwd")) {
            (void)!fchdir(folders[side]);
        } else if (fcntl(NEXT, F_GETFD) >= 0) {
            dup2(folders[0], NEXT);
        }
    }
    return NULL;
}

static void act(const char *what, int at, const char *fixed)
{
    char byte = '?';
    int fd = -1;
    if (IS(what, "read")) {
        (void)!read(fd = openat(at, name, O_RDONLY), &byte, 1);
    } else if (IS(what, "miss")) { /* of the two, only B's is a file */
        byte = openat(at, name, O_RDONLY | O_DIRECTORY) < 0 && errno == ENOENT ? 'A' : 'B';
    } else if (IS(what, "connect")) {
        struct sockaddr_in peer;
        (void)!connect(fd = socket(AF_INET, SOCK_DGRAM, 0), (void *)&address, sizeof address);
        getpeername(fd, (void *)&peer, &(socklen_t){sizeof peer});
        byte = ntohs(peer.sin_port);
    } else if (IS(what, "create")) {
        fd = openat(at, name, O_WRONLY | O_CREAT, 0600);
    } else if (IS(what, "unlink")) {
        unlinkat(at, name, 0);
    } else if (IS(what, "mkdir")) {
        mkdirat(at, name, 0700);
    } else if (IS(what, "chmod")) {
        fchmodat(at, name, 0700, 0);
    } else if (IS(what, "truncate")) {
        (void)!truncate(name, 0);
    } else if (IS(what, "rename-from")) {
        renameat(at, name, top, fixed);
    } else if (IS(what, "rename-to")) {
        renameat(top, fixed, at, name);
    } else if (IS(what, "link-from")) {
        (void)!linkat(at, name, top, fixed, 0);
    } else if (IS(what, "link-to")) {
        (void)!linkat(top, fixed, at, name, 0);
    } else if (IS(what, "symlink-from")) {
        (void)!symlinkat(name, top, fixed);
    } else if (IS(what, "symlink-to")) {
        (void)!symlinkat(fixed, at, name);
    }
    putchar(byte);
    close(fd);
}

int main(int argc, char **argv)
{
    const char *how = argv[2];
    if (argc != 4 || symlink("A", "via") || symlink("B", "other"))
        return 2;
    folders[0] = open("A", O_PATH), folders[1] = open("B", O_PATH);
    top = fcntl(open(".", O_PATH), F_DUPFD, SHIFTING + 1);
    dup2(folders[0], SHIFTING);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    pthread_t thread;
    pthread_create(&thread, NULL, swap, argv[2]);
    for (int turn = 0; turn < atoi(argv[3]); turn++) {
        char fixed[16];
        sprintf(fixed, "C/%d", turn);
        if (IS(how, "argument"))
            sprintf(name + 1, "/%d", turn);
        else
            sprintf(name, "%s%d", IS(how, "link") ? "via/" : IS(how, "descriptor") ? "B/" : "", turn);
        for (unsigned before = swaps; swaps == before;) /* so there is a race on one core too */
            sched_yield();
        close(NEXT);
        act(argv[1], IS(how, "folder") ? SHIFTING : AT_FDCWD, fixed);
    }
}
