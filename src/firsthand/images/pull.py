"""Fetches an image with skopeo, and unpacks it with umoci.

skopeo finds the user's login, and checks each manifest and layer against its digest. umoci keeps
every path and link of a layer inside the folder that it fills. Neither needs root.
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from firsthand import regex, text
from firsthand.errors import FirsthandError
from firsthand.model.image_reference import Reference
from firsthand.progress import Progress

_TOOLS = ("skopeo", "umoci")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_LAST_WORDS = 600  # characters of a tool's complaint
_COMPLAINT = regex.lazy(r'level=fatal msg="(?:Error parsing image name \S+ )?(.*)"')
# By words in a complaint. The first that fits is given.
_REMEDIES = {
    ("digest did not match", "does not match"): "What the registry sent is not what the digest "
    "names, so none of it was kept.",
    ("unauthorized", "denied", "invalid username"): "Check the name. If the image is private, log "
    "in with `docker login`, `podman login` or `skopeo login`.",
    ("manifest unknown", "not found", "name unknown"): "Check the name, and the tag or digest.",
    ("x509",): "Name the registry's certificate authority with SSL_CERT_FILE.",
    ("no image found",): "Choose an image that is built for this machine.",
    ("no space left",): "Free some space (`firsthand gc`), or move the store with FIRSTHAND_HOME.",
    ("pinging", "deadline"): "Check the registry's name, your network, and HTTPS_PROXY.",
}


class _Blob(msgspec.Struct):
    digest: str


class _Index(msgspec.Struct):
    manifests: tuple[_Blob]


class _Manifest(msgspec.Struct):
    config: _Blob


class _Defaults(msgspec.Struct, rename="pascal"):
    env: list[str] | None = None


class _Config(msgspec.Struct):
    os: str
    architecture: str
    config: _Defaults | None = None


def examine(environ: Mapping[str, str]) -> str:
    return " and ".join(_find(name, environ) for name in _TOOLS) + " pull and unpack them"


def look_up(reference: Reference, environ: Mapping[str, str], seconds: int) -> str:
    """The digest that a tag has now. It is computed here, so it is not the registry's word."""
    command = ["skopeo", f"--command-timeout={seconds}s", "inspect", "--raw"]
    command += ["--tls-verify=false"] * reference.is_on_loopback
    with Progress(f"looking up {reference}"):
        manifest = _run([*command, f"docker://{reference}"], environ, f"look up {reference}")
    return f"sha256:{hashlib.sha256(manifest).hexdigest()}"


def pull(reference: Reference, environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Makes `folder`/rootfs of the image with that digest, and returns the image's variables."""
    examine(environ)
    name, least = reference._replace(digest="") if reference.tag else reference, _free(folder) // 2
    blobs = folder / "layout/blobs/sha256"

    def watch(progress: Progress | None = None) -> None:
        if _free(folder) < least:
            raise FirsthandError(
                f"the image {name} takes over half of the free space in the store's disk",
                "Free some space (`firsthand gc`), or move the store with FIRSTHAND_HOME.",
            )
        with suppress(OSError):  # a layer is renamed once it is whole
            if progress:
                files = [each for each in (folder / "layout").rglob("*") if each.is_file()]
                progress.show(len(files), sum(each.stat().st_size for each in files))

    # The layout's path is relative, since both tools would cut it at a colon.
    command = ["skopeo", "copy", "--quiet", "--remove-signatures", "--dest-compress-format=gzip"]
    command += ["--src-tls-verify=false"] * reference.is_on_loopback
    command += [f"docker://{reference._replace(tag='')}", "oci:layout:image"]
    with Progress(f"pulling {name}") as progress:
        _run(command, environ, f"pull {name}", folder, lambda: watch(progress))
    variables = _variables(str(name), blobs, folder / "layout/index.json")
    command = ["umoci", "--log=error", "raw", "unpack", "--rootless", "--image=layout:image"]
    with Progress(f"unpacking {name}"):
        _run([*command, "rootfs"], environ, f"unpack {name}", folder, watch)
    shutil.rmtree(folder / "layout")
    return variables


def _free(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def _variables(name: str, blobs: Path, index: Path) -> dict[str, str]:
    def read(blob: _Blob) -> bytes:
        return (blobs / blob.digest.partition(":")[2]).read_bytes()

    try:
        (listed,) = msgspec.json.decode(index.read_bytes(), type=_Index).manifests
        manifest = msgspec.json.decode(read(listed), type=_Manifest)
        config = msgspec.json.decode(read(manifest.config), type=_Config)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise FirsthandError(
            f"{name} is not the image of a system: {error}", "Check the name. Nothing was run."
        ) from None
    machine = os.uname().machine
    wanted, found = f"linux/{_ARCHITECTURES.get(machine, machine)}", config.architecture
    if f"{config.os}/{found}" != wanted:
        raise FirsthandError(
            text.printable(f"the image {name} is for {config.os[:20]}/{found[:20]}"),
            f"Choose one that is built for {wanted}. Nothing was run.",
        )
    entries = (config.config and config.config.env) or []
    pairs = (each.partition("=") for each in entries if "\0" not in each)
    return {variable: value for variable, is_set, value in pairs if variable and is_set}


def _find(name: str, environ: Mapping[str, str]) -> str:
    if found := shutil.which(name, path=environ.get("PATH", os.defpath)):
        return found
    raise FirsthandError(
        f"{name} is not installed, and --image needs it",
        "Install skopeo and umoci: `sudo apt install skopeo umoci`. Or unpack the image yourself, "
        "and use --rootfs. Nothing was run.",
    )


def _run(
    command: list[str],
    environ: Mapping[str, str],
    aim: str,
    folder: Path = Path("/"),
    watch: Callable[[], None] = lambda: None,
) -> bytes:
    with (
        tempfile.TemporaryFile() as said,
        subprocess.Popen(
            [_find(command[0], environ), *command[1:]],
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=said,
            umask=0o022,  # of the folders that a layer only implies
        ) as process,
    ):
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.2)[0]
                    break
                watch()
        finally:
            process.kill()
            process.wait()
        if not process.returncode:
            return output
        said.seek(0)
        raise _failure(aim, text.from_bytes(said.read()).strip() or f"{command[0]} was killed")


def _failure(aim: str, said: str) -> FirsthandError:
    found = _COMPLAINT.search(said)
    words = found[1].replace('\\"', '"') if found else said
    fitting = (each for signs, each in _REMEDIES.items() if any(x in words.lower() for x in signs))
    return FirsthandError(
        f"can't {aim}: {text.printable(words[-_LAST_WORDS:])}",
        f"{next(fitting, 'Try again, or choose another image.')} Nothing was run.",
    )
