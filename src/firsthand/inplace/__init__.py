"""Changes the user's own files: `undo`, `apply`, and `restore` in place.

Each goes the same way. `present` scans the folders as they are. A `Plan` is worked out from stored
trees alone, and writes nothing. Then `present` saves the folders as snapshot 0 of a small run of
its own, and carries the plan out, so that undoing that run takes it back.

`undo` and `apply` are both three-way merges. What differs between a *base* and a *goal* is carried
over to the present: for `apply` the base is the start of the run and the goal its end, and for
`undo` it is the other way round.
"""
