/* The run's guard, for either sensor. There is none without a policy.
 *
 * State: the guard, which is made once. A second thread needs one lock for all calls on it, held
 * until their rulings have been used.
 */
#pragma once

#include "core/tasks.h"
#include "policy/guard.h"

void enforce_start(void);
struct guard *enforce_guard(void);
void enforce_record_verdict(const struct task *task, const struct ruling *ruling);
void enforce_tell(int32_t ticket, const void *message, size_t size);
