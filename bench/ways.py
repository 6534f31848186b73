"""The ways in which overhead.py runs a job. Each gives the words that go before its command."""

import json
import shutil
import sys
from pathlib import Path

from supplies import SANDBOX_RUNTIME

from support.user import FIRSTHAND, TOOLS

TRACED = "%process,openat,connect,unlink,unlinkat,rename"


class Unavailable(Exception):
    pass


def _program(name):
    if not (path := shutil.which(name, path="/usr/bin:/bin:/usr/local/bin")):
        raise Unavailable(f"{name} is not installed")
    return path


def _firsthand(*flags):
    def words(user, job):
        return [FIRSTHAND, "run", *flags, *(f"--mount={path}" for path in job.reads), "--"]

    return words


def _sensor_alone(mechanism):
    return lambda user, job: [sys.executable, str(Path(__file__).with_name("sensor.py")), mechanism]


def _strace(user, job):
    return [_program("strace"), "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", f"trace={TRACED}"]


def _bubblewrap(user, job):
    home = str(user.home)
    mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--bind", "/tmp", "/tmp"]
    network = ["--share-net"] * bool(job.port)
    return [_program("bwrap"), "--unshare-all", *network, *mounts, "--bind", home, home, "--"]


def _sandbox_runtime(user, job):
    for name in ("bwrap", "socat", "rg"):
        _program(name)
    settings = {
        "network": {
            "allowedDomains": [f"127.0.0.1:{job.port}"] * bool(job.port),
            "deniedDomains": [],
        },
        "filesystem": {"allowWrite": [str(user.home), "/tmp"], "denyRead": [], "denyWrite": []},
    }
    (path := user.home / "srt.json").write_text(json.dumps(settings))
    # Its proxy is the only way to the model, and by default programs keep loopback from a proxy.
    to_model = ["env", "-u", "NO_PROXY", "-u", "no_proxy"] * bool(job.port)
    node = TOOLS / "node_modules" / ".bin" / "node"
    return [str(node), str(SANDBOX_RUNTIME), "--settings", str(path), "--", *to_model]


def _runsc(user, job):
    # Only when it is rootless does `runsc do` stay in its caller's network.
    flags = [f"--root={user.home}/runsc", "--ignore-cgroups", "--rootless"]
    flags += ["--network=host" if job.port else "--network=none", "--overlay2=none"]
    # Without the overlay its writes reach the disk, as everyone else's do.
    return [_program("runsc"), *flags, "do", "--force-overlay=false", "--quiet", "--"]


_SUPERVISOR = ("--sensor", "supervisor")
WAYS = {
    "bare": lambda user, job: [],
    "supervisor": _firsthand(*_SUPERVISOR),
    "lite": _firsthand(*_SUPERVISOR, "--record", "lite"),
    "ebpf": _firsthand("--sensor", "ebpf"),
    "unisolated": _firsthand(*_SUPERVISOR, "--isolation", "none"),
    "gvisor": _firsthand("--isolation", "gvisor"),
    "strace": _strace,
    "bubblewrap": _bubblewrap,
    "sandbox-runtime": _sandbox_runtime,
    "runsc": _runsc,
}
WAYS |= {name: _sensor_alone(name) for name in ("notification", "ptrace")}
