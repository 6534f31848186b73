"""A fork's policy: its parent's as it was recorded, under the organisation's as it is now."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from firsthand.fork.origin import Origin
from firsthand.model.events.policy import Governed, Inherited
from firsthand.policy import locations

if TYPE_CHECKING:
    from firsthand.policy.syntax import Rules


def files(origin: Origin, scratch: Path) -> list[tuple[str, str]]:
    """The layers, highest first, each with its file. The recorded ones are written to `scratch`."""
    given, is_bundle = origin.request.policy, origin.parent.is_bundle
    current = ("organisation", "user") if is_bundle else ("organisation",)
    present = locations.present(origin.workspace, os.environ)
    layers = [(layer, path) for layer, path in present if layer in current]
    governed = next(origin.parent.events([Governed]), Governed())
    if len(governed.texts) < len(governed.layers):
        origin.lost.append("the policy, which the bundle withholds")
    for number, (layer, words) in enumerate(zip(governed.layers, governed.texts, strict=False)):
        name = layer.layer
        if (given and name in ("project", "given")) or (name in current and not is_bundle):
            continue
        if is_bundle or not layer.trusted:
            name = "project"  # which, at a path that nobody has trusted, can only narrow
        elif name == "project":
            name = "given"
        path = scratch / f"policy-{number}.yaml"
        if governed.exact_paths:
            from firsthand.policy.document import EXACT_PATHS

            words += EXACT_PATHS
        path.write_bytes(words.encode(errors="replace"))
        layers.append((name, str(path)))
    return [*layers, ("given", given)] if given else layers


def labels(origin: Origin, rules: Rules) -> Inherited:
    """The parent's labels and gates at the fork's step."""
    from firsthand.policy import fork_inheritance

    changed = [each.target for each in origin.changes if each.kind.endswith("-file")]
    return fork_inheritance.before(origin.parent, origin.seq, rules, changed)
