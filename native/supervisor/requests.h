/* Serves the recorder's requests, under either sensor.
 *
 * State: none of its own. An answer resumes tasks, so this is for the thread that traces them.
 */
#pragma once

#include "core/base.h"

void serve_request(void);
