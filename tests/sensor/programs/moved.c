/* moved thread|OTHER: prints the file "file" after each time that a second task has changed their
 * working folder to a or b. With OTHER that task is a process. Pipes pace them, and take no stop.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ask[2], done[2];
static char stack[65536];

static int move(void *unused)
{
    char byte;
    for (int turn = 0; read(ask[0], &byte, 1) == 1; turn++)
        if (chdir(turn % 2 ? "../b" : "../a") || write(done[1], &byte, 1) != 1)
            break;
    return !unused;
}

int main(int argc, char **argv)
{
    int how = strcmp(argv[argc - 1], "thread") ? SIGCHLD : CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
    if (pipe(ask) || pipe(done) || chdir("b") || clone(move, stack + sizeof stack, CLONE_FS | how, 0) < 0)
        return 1;
    for (int turn = 0, file; turn < 100; turn++) {
        char byte = 0;
        if (write(ask[1], &byte, 1) != 1 || read(done[0], &byte, 1) != 1 ||
            (file = open("file", O_RDONLY)) < 0 || read(file, &byte, 1) != 1 || write(1, &byte, 1) != 1)
            return 1;
        close(file);
    }
}
