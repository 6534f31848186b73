"""The store's images, each in a folder that is named for its digest, and is whole or absent.

images/HEX/rootfs, images/HEX/image.json
images/HEX.lock     shared by all who use or pull it; whoever removes it holds it alone
images/HEX.pull     held by the one who pulls it
images/HEX.*.part   being made or removed
images/tags/        what each tag was at its last use; a named sandbox has such a folder too
"""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from firsthand import syscalls
from firsthand.errors import FirsthandError
from firsthand.images import pull, unpacked
from firsthand.isolation.persistent import SANDBOXES
from firsthand.ledger import disk
from firsthand.model.image_reference import DIGEST, Reference

_TAGS = "tags"
_SECONDS, _SECONDS_IF_CACHED = 120, 10  # for which a registry may be silent about a tag


class Image(msgspec.Struct, frozen=True):
    digest: str
    name: str  # by which it was first pulled
    size: int
    variables: dict[str, str]


class Cache:
    def __init__(self, store: Path) -> None:
        self._store, self._top = store, store / "images"

    def rootfs(self, image: Image) -> str:
        return os.path.realpath(self._folder(image.digest) / "rootfs")

    @contextmanager
    def use(
        self,
        reference: Reference,
        on_host: Callable[[], Mapping[str, str]],
        say: Callable[[str], None],
        sandbox: str = "",
    ) -> Iterator[Image]:
        """Pulls it if need be, and keeps it meanwhile. `on_host` gives the tools' environment.
        A tag stays what it first was in the folder of a named `sandbox`."""
        key = hashlib.sha256(str(reference).encode()).hexdigest()
        last = disk.make_folder(self._top / _TAGS) / key
        pin = disk.make_folder(Path(sandbox, _TAGS)) / key if sandbox else None
        pinned = reference.digest or (_noted(pin) if pin else "")
        digest = pinned or self._look_up(reference, _noted(last), on_host(), say)
        with disk.locked(self._folder(digest, ".lock"), shared=True):
            image = self._read(digest) or self._pull(
                reference._replace(digest=digest), on_host(), say
            )
            for note in filter(None, (pin, None if pinned else last)):
                if _noted(note) != digest:
                    disk.write(note, digest.encode(), durable=True)
            yield image

    def images(self) -> list[Image]:
        return list(filter(None, map(self._read, self._digests())))

    def of_sandboxes(self) -> set[str]:
        return set(map(_noted, self._store.glob(f"{SANDBOXES}/*/{_TAGS}/*")))

    def remove(self, keep: Collection[str] = (), dry_run: bool = False) -> list[Image]:
        """All others that no live run has, and what interrupted pulls left."""
        removed: list[Image] = []
        for digest in self._digests():
            with disk.locked(self._folder(digest, ".lock"), wait=False) as is_idle:
                if is_idle and digest not in keep:
                    removed += filter(None, [self._read(digest)])
                if is_idle and not dry_run:
                    self._clear(digest, whole=digest not in keep)
        return removed

    def _folder(self, digest: str, ending: str = "") -> Path:
        return self._top / (digest.removeprefix("sha256:") + ending)

    def _part(self, digest: str) -> Path:
        """A new one each time, since a killed recorder's tool may still be writing in the last."""
        return self._folder(digest, f".{os.urandom(4).hex()}.part")

    def _digests(self) -> list[str]:
        return sorted(f"sha256:{each.stem}" for each in self._top.glob("*.lock"))

    def _read(self, digest: str) -> Image | None:
        with suppress(OSError, msgspec.MsgspecError):
            if (self._folder(digest) / "rootfs").is_dir():
                described = (self._folder(digest) / "image.json").read_bytes()
                return msgspec.json.decode(described, type=Image)
        return None

    def _clear(self, digest: str, whole: bool) -> None:
        if whole and self._folder(digest).exists():
            self._folder(digest).rename(self._part(digest))
        for part in self._top.glob(self._folder(digest, ".*.part").name):
            with suppress(OSError):
                disk.remove_tree(part)

    def _look_up(
        self,
        reference: Reference,
        last: str,
        environ: Mapping[str, str],
        say: Callable[[str], None],
    ) -> str:
        is_cached = bool(last and self._read(last))
        try:
            return pull.look_up(reference, environ, _SECONDS_IF_CACHED if is_cached else _SECONDS)
        except FirsthandError as error:
            if not is_cached:
                raise
            say(f"using the cached {reference} ({last[:19]}), since firsthand {error.cause}")
            return last

    def _pull(
        self, reference: Reference, environ: Mapping[str, str], say: Callable[[str], None]
    ) -> Image:
        digest = reference.digest
        with open(disk.open_lock(self._folder(digest, ".pull")), "wb") as turn:
            if not disk.lock(turn.fileno(), wait=False):
                say(f"waiting for another run, which is pulling {reference}")
                disk.lock(turn.fileno())
            if image := self._read(digest):
                return image
            say(f"pulling {reference}")
            self._clear(digest, whole=True)
            try:
                part = disk.make_folder(self._part(digest))
                variables = pull.pull(reference, environ, part)
                image = Image(digest, str(reference), unpacked.prepare(part / "rootfs"), variables)
                disk.write(part / "image.json", msgspec.json.encode(image))
                syscalls.syncfs(turn.fileno())  # or a power cut could leave it named, but not whole
                part.rename(self._folder(digest))
            except OSError as error:
                raise disk.write_failure(self._top, error) from error
            finally:
                self._clear(digest, whole=False)
            return image


def _noted(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        if re.fullmatch(DIGEST, digest := path.read_text()):
            return digest
    return ""
