/* What the recorder has put in the initramfs, as "key=value" strings. The ids are also in
 * firsthand/isolation/microvm/ids.py.
 *
 * State: the file's text, constant once it is read.
 */
#pragma once

#include "core/base.h"
#include "core/machine.h"

/* To the guest's kernel, the workload's root is the one who owns the host's system files: a user
 * namespace on the host shows those as nobody's. The other ids of the workload start at OTHERS. */
enum { ID_OF_ROOT = 65534, ID_OF_USER = 1000, OTHERS = 100000 };

#define SYSTEM "/system"     /* the workload's root folder */
#define LIVE MACHINE_LIVE
#define WORKLOAD "/workload" /* a link to its cgroup */
#define USERS "/users"       /* its user namespace */

char **settings_all(const char *key);
long settings_number(const char *key);
void put_file(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
