/* Enforces a compiled policy in the kernel's security hooks, for the processes that the sensor
 * follows. docs/internals/kernel.md says how this differs from the supervisor.
 *
 *   state.h matching.h judge.h flow.h foresight.h *_acts.h   the evaluator, which has no hook
 *   hooks.h *_hooks.h listings.h                             what puts the kernel's acts to it
 *   calls.h                                                  what puts the recorder's
 */
#include "lsm/calls.h"
#include "lsm/process_hooks.h"
#include "lsm/transfer_hooks.h"
