"""A registry of OCI images, inside the test's own network.

with Registry(port=5000) as registry:
    digest = registry.push("team/box:1", Image(busybox() | {"etc/name": "box"}))
"""

import gzip
import hashlib
import io
import json
import os
import platform
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from support.registries import basic
from support.servers import Web
from support.user import need

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
_KIND = "application/vnd.oci.image."
_APPLETS = "sh cat echo env find grep id ls mkdir printenv rm sleep stat test touch true wget"


class Entry(NamedTuple):
    """What is more than a plain file. The `content` of a link is its target."""

    content: str | bytes = b""
    mode: int = 0o644
    kind: bytes = tarfile.REGTYPE


def link(target):
    return Entry(target, 0o777, tarfile.SYMTYPE)


def folder(mode=0o755):
    return Entry(b"", mode, tarfile.DIRTYPE)


def busybox():
    """The files of the smallest system that has a shell."""
    return {
        **dict.fromkeys(("bin", "etc"), folder()),
        "bin/busybox": Entry(Path(need("busybox")).read_bytes(), 0o755),
        **{f"bin/{name}": link("busybox") for name in _APPLETS.split()},
        "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
    }


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, given in files.items():
            entry, info = given if isinstance(given, Entry) else Entry(given), tarfile.TarInfo(name)
            info.mode, info.type, data = entry.mode, entry.kind, os.fsencode(entry.content)
            if info.isreg():
                info.size = len(data)
            else:
                info.linkname = os.fsdecode(data)
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def _described(kind, data):
    return {"mediaType": _KIND + kind, "digest": digest_of(data), "size": len(data)}


class Image:
    """Each layer is a dictionary of files by their path. `config` has such keys as Env and Cmd."""

    def __init__(self, *layers, architecture=ARCHITECTURE, **config):
        archives = [_tar(files) for files in layers]
        self.platform = {"os": "linux", "architecture": architecture}
        self.layers = [gzip.compress(each, 1, mtime=0) for each in archives]
        rootfs = {"type": "layers", "diff_ids": list(map(digest_of, archives))}
        self.config = json.dumps(self.platform | {"config": config, "rootfs": rootfs}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": _KIND + "manifest.v1+json",
            "config": _described("config.v1+json", self.config),
            "layers": [_described("layer.v1.tar+gzip", each) for each in self.layers],
        }
        self.manifest = json.dumps(manifest).encode()


class Registry(Web):
    """`login` is a user and a password. The other options are those of `Web`."""

    def __init__(self, login=None, **options):
        super().__init__({"*": self.serve}, **options)
        self.login = login
        self.content = {}  # manifests and blobs, by digest
        self.tags = {}  # digests, by NAME:TAG

    def push(self, name, *images):
        """Returns the digest. Several images make an index, with one for each architecture."""
        for image in images:
            pieces = (image.manifest, image.config, *image.layers)
            self.content |= {digest_of(each): each for each in pieces}
        top = images[0].manifest
        if images[1:]:
            listed = [
                _described("manifest.v1+json", each.manifest) | {"platform": each.platform}
                for each in images
            ]
            index = {"schemaVersion": 2, "mediaType": _KIND + "index.v1+json", "manifests": listed}
            top = json.dumps(index).encode()
        self.content[digest_of(top)] = top
        self.tags[name if ":" in name else f"{name}:latest"] = digest_of(top)
        return digest_of(top)

    def serve(self, request):
        def refuse(status, code, message, **headers):
            body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
            request.reply(body, status, Content_Type="application/json", **headers)

        if self.login and request.headers["Authorization"] != basic(*self.login):
            wanted = 'Basic realm="images"'
            return refuse(401, "UNAUTHORIZED", "authentication required", WWW_Authenticate=wanted)
        if request.path == "/v2/":
            return request.reply(b"{}", Docker_Distribution_API_Version="registry/2.0")
        asked = re.fullmatch("/v2/(.+)/(manifests|blobs)/([^/]+)", request.path)
        digest = asked and self.tags.get(f"{asked[1]}:{asked[3]}", asked[3])
        if digest not in self.content:
            return refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        data = self.content[digest]
        kind = "application/octet-stream" if asked[2] == "blobs" else json.loads(data)["mediaType"]
        return request.reply(data, Content_Type=kind, Docker_Content_Digest=digest)
