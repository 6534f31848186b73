"""What a container engine inside needs: a socket for the user, a start, and a certificate."""

import json
import os
import shlex
import shutil

from firsthand.isolation.microvm.initramfs import Entry, file, program
from firsthand.isolation.plan import Plan

ON_DISK = ("/var/lib/docker", "/var/lib/containerd", "/var/lib/containers")
_GIVEN, _INSIDE = "/run/firsthand/containers", "/dev/firsthand"  # as in native/runc
_CERTIFICATE = "/run/firsthand/ca.pem"
_CLIENTS = ("docker", "docker-compose")
# dockerd would start containerd itself, but gives it only 15 seconds, too few under emulation.
_ENGINE = """#!/bin/sh
exec >/var/log/docker.log 2>&1 </dev/null
containerd &
while [ ! -S /run/containerd/containerd.sock ] && kill -0 $!; do sleep 0.2; done
{engine}
kill $!; wait
rm -rf /run/docker.sock /run/lock/dockerd
"""
_CLIENT = """#!/bin/sh
if [ -z "$DOCKER_HOST" ] && [ ! -S /run/docker.sock ] && mkdir /run/lock/dockerd 2>/dev/null; then
  PATH={bin}:$PATH sudo -b setsid {bin}/start-docker >/dev/null 2>&1 || rmdir /run/lock/dockerd
fi
while [ -d /run/lock/dockerd ] && [ ! -w /run/docker.sock ]; do sleep 0.2; done
[ -n "$DOCKER_HOST" ] || [ -S /run/docker.sock ] || tail -n 1 /var/log/docker.log >&2
exec {client} "$@"
"""


def patch(plan: Plan, bin: str) -> dict[str, Entry]:
    variables = [
        f"{name}={_INSIDE}/ca.pem" for name, value in plan.env.items() if value == _CERTIFICATE
    ]
    variables.append(f"APT_CONFIG={_INSIDE}/apt.conf")
    entries = {
        f"{bin}/runc": program("runc"),
        f"{_GIVEN}/ca.pem": file(plan.files.get(_CERTIFICATE, b"")),
        f"{_GIVEN}/apt.conf": file(f'Acquire::https::CaInfo "{_INSIDE}/ca.pem";\n'),
        f"{_GIVEN}/variables": file("".join(f"{json.dumps(each)}," for each in variables)),
        "/etc/docker/daemon.json": file(json.dumps({"group": str(os.getgid())})),
    }
    engine = _installed(plan, "dockerd", bin)
    for name in _CLIENTS if engine else ():
        if client := _installed(plan, name, bin):
            entries[f"{bin}/start-docker"] = file(_ENGINE.format(engine=shlex.quote(engine)), 0o755)
            script = _CLIENT.format(bin=bin, client=shlex.quote(client))
            entries[f"{bin}/{name}"] = file(script, 0o755)
    return entries


def _installed(plan: Plan, name: str, ours: str) -> str:
    folders = [*plan.env["PATH"].split(":"), "/usr/local/sbin", "/usr/sbin"]
    search = ":".join(
        plan.rootfs + each for each in folders if each.startswith("/") and each != ours
    )
    return (shutil.which(name, path=search) or "").removeprefix(plan.rootfs)
