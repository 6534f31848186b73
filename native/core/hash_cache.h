/* Hashes each program once, and keeps the hashes of large ones from run to run: an agent's own
 * can be 200 MB.
 *
 * The file, in the store, is a fixed number of slots. Runs share it without a lock, and a slot
 * that is torn or damaged fails its check and is passed over.
 *
 * State: this run's hashes and the file's descriptor, for which a second thread needs one lock.
 */
#pragma once

#include "core/base.h"

bool hash_file(int fd, char hex[65]);
