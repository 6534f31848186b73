/* slow_race read|truncate: opens a name that the kernel takes a millisecond to resolve, while a
 * second thread points its last link at the files A and B by turns. Prints each byte that it read.
 *
 * A short name is resolved long before the supervisor has let the other thread's rename through.
 * And the supervisor leaves openat2 to the kernel.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINKS 36

static void *swap(void *unused)
{
    for (;;)
        renameat2(AT_FDCWD, "via", AT_FDCWD, "other", RENAME_EXCHANGE);
    return unused;
}

int main(int argc, char **argv)
{
    char name[8], text[4096], byte;
    for (int i = 0; i < 4000; i++)
        text[i] = "./"[i % 2];
    for (int i = 0; i < LINKS; i++) {
        sprintf(name, "%d", i);
        sprintf(text + 4000, i + 1 < LINKS ? "%d" : "via", i + 1);
        if (symlink(text, name))
            return 2;
    }
    if (argc != 2 || symlink("A", "via") || symlink("B", "other"))
        return 2;
    pthread_t thread;
    pthread_create(&thread, NULL, swap, NULL);
    struct open_how how = {.flags = strcmp(argv[1], "read") ? O_WRONLY | O_TRUNC : O_RDONLY};
    int outcomes[2] = {0};
    for (int turn = 0; turn < 1000 && (outcomes[0] < 60 || outcomes[1] < 60); turn++) {
        int file = syscall(SYS_openat2, AT_FDCWD, "0", &how, sizeof how);
        outcomes[file < 0]++;
        if (read(file, &byte, 1) == 1)
            putchar(byte);
        close(file);
    }
}
