"""Merges a git folder by what its files mean, since as loose files they can't be merged.

| part | rule |
|---|---|
| objects | only ever added |
| refs | moved one by one, whether they are loose or packed |
| reflogs | only ever gain lines; the stash's is a list, and is merged as one |
| the index | follows HEAD, and keeps what the user has staged |
| settings | merged by key |
| all else | merged as ordinary files |

Git itself only ever works in a `Workbench`. What it makes there goes into the plan, and is written
like any other file.
"""
