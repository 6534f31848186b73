/* What the helper can be asked, and by whom.
 *
 * A request is one datagram: words with a space between, and at most one descriptor. The reply is
 * "0" and any further words and descriptors, or an errno and what failed.
 *
 * State: our end of the collector's socket, and the programs that are attached.
 */
#pragma once

#include "core/base.h"

bool requests_serve(int socket); /* one; false if the other end has gone */
void requests_refuse(int socket, const char *failed);
int requests_of_collector(void); /* -1 if there is none */
void requests_forget_collector(void);
