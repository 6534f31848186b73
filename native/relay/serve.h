/* Serves the link, starts the supervisor, and kills all else when that has ended. For process 1.
 *
 * State: the supervisor, and what it is to be given.
 */
#pragma once

#include "core/base.h"

typedef ssize_t errand_runner(char *request, size_t size, char *reply, size_t room);

void relay_give(int number, int fd); /* to the supervisor, at that number. Closes `fd` */
void relay_serve(errand_runner *errands, size_t (*at_end)(char *words, size_t room));
