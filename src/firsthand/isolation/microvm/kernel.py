"""The guest's kernel: the distribution's, or one that the user names. It is unpacked once."""

import hashlib
import lzma
import os
import platform
import re
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import zstandard

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap
from firsthand.isolation.microvm import modules
from firsthand.ledger import disk
from firsthand.progress import Progress

VARIABLE = "FIRSTHAND_KERNEL"
KERNELS = "kernels"  # a folder of the store, which no run can see
_NAME_ONE = (
    f"Name one with {VARIABLE}=FILE: a kernel's .deb, or a vmlinuz whose modules are in "
    "lib/modules beside it or above. It must be Linux 6.1 or later. Nothing was run."
)
# Debian's and Ubuntu's signed kernels for any machine. Their cloud kernels lack 9p.
_PACKAGE = r"^linux-image-([0-9]+)\.([0-9]+)[0-9.-]*(\+[a-z]+[0-9.]*)?-(amd64|arm64|generic)$"
_OLDEST = 6, 1


class Kernel(msgspec.Struct, frozen=True):
    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "image"

    @property
    def modules(self) -> Path:
        return self.folder / "modules"

    @property
    def origin(self) -> str:
        """Its release, where it is from, and the SHA-256 of its image as it came."""
        return (self.folder / "origin").read_text(encoding="utf-8")


def at_hand(environ: Mapping[str, str], store: Path) -> Kernel | None:
    """If it has been unpacked."""
    folder = _folder(environ, store)
    return Kernel(folder) if (folder / "origin").exists() else None


def source(environ: Mapping[str, str], untrusted: str) -> Path | list[str]:
    """The file that it would come from, or else the packages."""
    if named := environ.get(VARIABLE):
        return Path(named).expanduser().resolve()
    if packages := _packages(environ, untrusted):
        return packages
    running = Path("/lib/modules", platform.release(), "vmlinuz")  # Fedora, Arch and SUSE
    if os.access(running, os.R_OK):
        return running
    raise FirsthandError(
        "the microVM needs a kernel, and this system's packages offer none",
        f"On Debian or Ubuntu, run `sudo apt update`. {_NAME_ONE}",
    )


def get(environ: Mapping[str, str], store: Path, untrusted: str) -> Kernel:
    if found := at_hand(environ, store):
        return found
    folder, origin = _folder(environ, store), source(environ, untrusted)
    with tempfile.TemporaryDirectory(dir=disk.make_folder(folder.parent)) as name:
        work = Path(name)
        files = (
            [origin] if isinstance(origin, Path) else _download(origin, work, environ, untrusted)
        )
        with Progress("unpacking the microVM's kernel"):
            _unpack(files, work, environ, untrusted)
        if not folder.exists():  # or another run was quicker
            (work / "kernel").rename(folder)
    return Kernel(folder)


def _folder(environ: Mapping[str, str], store: Path) -> Path:
    if not (named := environ.get(VARIABLE)):
        return store / KERNELS / "packaged"
    path = Path(named).expanduser().resolve()
    if (path / "origin").exists():  # as another store has unpacked it
        return path
    if not path.is_file():
        raise FirsthandError(f"{VARIABLE} names {path}, which is not a file", _NAME_ONE)
    status = path.stat()
    key = os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}")
    return store / KERNELS / hashlib.sha256(key).hexdigest()[:16]


def _packages(environ: Mapping[str, str], untrusted: str) -> list[str]:
    """Of the newest kernel that apt knows."""
    if not (apt := bubblewrap.on_host("apt-cache", environ, untrusted)):
        return []
    known = subprocess.run(
        [apt, "pkgnames", "linux-"], capture_output=True, text=True
    ).stdout.split()
    images = [
        name
        for name in known
        if (found := re.match(_PACKAGE, name)) and (int(found[1]), int(found[2])) >= _OLDEST
    ]
    if not images:
        return []
    newest = max(images, key=lambda name: [int(each) for each in re.findall(r"\d+", name)])
    beside = (newest.replace("image", part) for part in ("binary", "modules"))
    return [newest, *(name for name in beside if name in known)]


def _download(
    packages: list[str], work: Path, environ: Mapping[str, str], untrusted: str
) -> list[Path]:
    """apt checks them against the distribution's signed lists, and needs no root for that."""
    command = [bubblewrap.on_host("apt-get", environ, untrusted) or "apt-get", "download", "-qq"]
    with (
        Progress(f"fetching {packages[0]}, once") as progress,
        (work / "said").open("wb") as said,
        subprocess.Popen(
            [*command, *packages], cwd=work, stdin=subprocess.DEVNULL, stdout=said, stderr=said
        ) as apt,
    ):
        while apt.poll() is None:
            sizes = [each.stat().st_size for each in work.glob("*.deb")]
            progress.show(len(sizes), sum(sizes))
            with suppress(subprocess.TimeoutExpired):
                apt.wait(0.2)
    if apt.returncode:
        why = text.from_bytes((work / "said").read_bytes()).strip().rpartition("\n")[2]
        raise FirsthandError(
            f"apt could not fetch {packages[0]}: {text.printable(why)}",
            f"Run `sudo apt update`, and try again. {_NAME_ONE}",
        )
    return sorted(work.glob("*.deb"))


def _unpack(files: list[Path], work: Path, environ: Mapping[str, str], untrusted: str) -> None:
    image = files[0]
    if image.suffix == ".deb":
        dpkg = bubblewrap.on_host("dpkg-deb", environ, untrusted) or "dpkg-deb"
        for file in files:
            if subprocess.run([dpkg, "-x", file, work / "all"], capture_output=True).returncode:
                raise FirsthandError(f"{file} is not a whole Debian package", _NAME_ONE)
        image = next(
            (each for each in (work / "all").rglob("vmlinuz*") if not each.is_symlink()), image
        )
    content, library = image.read_bytes(), _modules_of(image)
    if not library:
        raise FirsthandError(f"{files[0]} is not a kernel with its modules", _NAME_ONE)
    kernel = Kernel(work / "kernel")
    kernel.modules.mkdir(parents=True)
    if lacking := modules.gather(library, kernel.modules):
        raise FirsthandError(f"the kernel {library.name} lacks {', '.join(lacking)}", _NAME_ONE)
    kernel.image.write_bytes(_decompressed(content))
    origin = (
        f"Linux {library.name} from {files[0].name}, sha256:{hashlib.sha256(content).hexdigest()}"
    )
    (kernel.folder / "origin").write_text(origin, encoding="utf-8")


def _modules_of(image: Path) -> Path | None:
    release = image.name.partition("-")[2] or image.parent.name
    places = (
        top / way / release for top in image.parents for way in ("lib/modules", "usr/lib/modules")
    )
    return next((place for place in places if (place / "kernel").is_dir()), None)


def _decompressed(image: bytes) -> bytes:
    """x86's bzImage would take up to seconds of every boot to do this itself. The monitor can start
    what is inside only if that has Xen's entry point."""
    if image[0x202:0x206] != b"HdrS":
        return image
    offset, size = struct.unpack_from("<II", image, 0x248)
    packed = image[(image[0x1F1] + 1) * 512 + offset :][:size]
    if packed.startswith(b"\xfd7zXZ"):
        plain = lzma.LZMADecompressor().decompress(packed)
    elif packed.startswith(zstandard.FRAME_HEADER):
        plain = zstandard.ZstdDecompressor().decompressobj().decompress(packed)
    else:
        return image
    return plain if b"\x12\0\0\0Xen\0" in plain else image
