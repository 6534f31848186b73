/* In place of native/supervisor/holds.c, to show that a test needs the holds. */
#include "supervisor/holds.h"

void hold_await(struct task *task)
{
}

void act_hold(struct task *task)
{
}

bool holds_were_taken(void)
{
    return false;
}
