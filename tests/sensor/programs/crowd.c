/* crowd THREADS TURNS: each thread makes, reads, renames and removes files in a folder of its own,
 * which it checks as it goes, prints a line, and now and then runs a program.
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static int turns;

static void *work(void *number)
{
    char folder[16], first[32], second[32];
    long who = (long)number, found;
    sprintf(folder, "t%ld", who);
    CHECK(!mkdir(folder, 0700));
    for (int turn = 0, file, status; turn < turns; turn++) {
        sprintf(first, "%s/%d.new", folder, turn);
        sprintf(second, "%s/%d", folder, turn);
        CHECK((file = open(first, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0);
        CHECK(write(file, &who, sizeof who) == sizeof who && !close(file));
        CHECK(!rename(first, second) && open(first, O_RDONLY) < 0);
        for (int again = 0; again < 8; again++) {
            CHECK((file = open(second, O_RDONLY | O_CLOEXEC)) >= 0);
            CHECK(read(file, &found, sizeof found) == sizeof found && found == who && !close(file));
        }
        CHECK(!unlink(second) && !chdir("."));
        CHECK(dprintf(1, "%s\n", second) > 0);
        if (turn % 50 == 49) {
            pid_t child;
            CHECK(!close(open("/proc/self/status", O_RDONLY)));
            CHECK(!posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ));
            CHECK(waitpid(child, &status, 0) == child && !status);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    CHECK(argc == 3);
    turns = atoi(argv[2]);
    for (long i = 0; i < atoi(argv[1]); i++)
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < atoi(argv[1]); i++)
        pthread_join(threads[i], NULL);
}
