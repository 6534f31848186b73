/* Moves labels along the descriptors that processes hold. evaluator.h has the theory. */
#pragma once

#include "state.h"

uint64_t flow_of_actor(const struct actor *, enum level);
uint64_t flow_of_node(struct evaluator *, struct identity, enum level);
/* The labels that it takes from descriptors. The agent takes no others in any way. */
uint64_t flow_takes(const struct evaluator *, const struct actor *);
const struct holds *flow_holds(struct evaluator *, struct actor *);
/* Catches up with what watched processes have done. Every act starts with it. */
void flow_settle(struct evaluator *);
/* The actor gains `gained`, and `onto` gains `written`; all that follows from it happens. With
 * `again`, labels that lie still are offered anew to whoever holds them. */
void flow_commit(struct evaluator *, struct actor *, uint64_t gained, struct identity onto,
                 uint64_t written, uint64_t again);
/* The same, as TRIAL labels. False if nothing would move. */
bool flow_try(struct evaluator *, struct actor *, uint64_t gained, struct identity onto,
              uint64_t written);
