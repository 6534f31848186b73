import os

import click

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.images.cache import Cache
from firsthand.isolation import persistent
from firsthand.ledger import Store, disk
from firsthand.quantities import format_size


@click.group()
def command() -> None:
    """Manage named sandboxes, package caches and images.

    \b
      firsthand run --sandbox web -- npm install -g typescript
      firsthand sandbox rm web
    """


@command.command("list")
def list_() -> None:
    """Print the names of the named sandboxes.

    \b
      firsthand sandbox list
    """
    for name in persistent.names(Store.default().path):
        click.echo(text.printable(name))


@command.command()
@click.argument("name")
def rm(name: str) -> None:
    """Delete a named sandbox. Its runs stay.

    \b
      firsthand sandbox rm web
    """
    store = Store.default().path
    if name not in persistent.names(store):
        raise FirsthandError(
            f"there is no sandbox {name!r}", "`firsthand sandbox list` shows them."
        )
    with persistent.claim(store, name) as folder:
        disk.remove_tree(folder)


@command.command("clear-caches")
def clear_caches() -> None:
    """Empty the package caches of all workspaces.

    \b
      firsthand sandbox clear-caches
    """
    caches = Store.default().path / persistent.CACHES
    for name in os.listdir(caches) if caches.exists() else ():
        disk.remove_tree(caches / name)


@command.command("clear-images")
def clear_images() -> None:
    """Delete the cached images, but for those of live runs and named sandboxes.

    \b
      firsthand sandbox clear-images
    """
    cache = Cache(Store.default().path)
    for image in cache.remove(keep=cache.of_sandboxes()):
        click.echo(text.printable(f"removed {image.name} ({format_size(image.size)})"))
    for image in cache.images():
        click.echo(text.printable(f"kept {image.name}: a live run or a named sandbox has it"))
