"""Which images `gc` removes, and what it says of them."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from firsthand.errors import FirsthandError
from firsthand.images.cache import Cache
from firsthand.ledger import Store
from firsthand.quantities import count, format_size


def reclaim(store: Store, gone: Collection[str], dry_run: bool) -> Iterator[str]:
    """Keeps those of named sandboxes, and of runs other than the `gone`."""
    cache = Cache(store.path)
    wanted, before = cache.of_sandboxes(), cache.images()
    for run in set(store.ids()).difference(gone) if before else ():
        with suppress(FirsthandError):
            wanted.add(store.derived(run, "image", str, lambda each: each.start.image_digest))
    removed = cache.remove(wanted, dry_run)
    for image in removed:
        verb = "would remove" if dry_run else "removed"
        yield f"{verb} the image {image.name} ({format_size(image.size)}): no run uses it"
    if left := [image for image in before if image not in removed]:
        yield (
            f"{format_size(sum(image.size for image in left))} more is in "
            f"{count(len(left), 'image')}, which `firsthand sandbox clear-images` frees"
        )
