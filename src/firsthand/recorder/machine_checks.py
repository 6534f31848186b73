"""What this machine can do, found by trying."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from firsthand import isolation
from firsthand.errors import FirsthandError
from firsthand.gateway.transport import trust
from firsthand.isolation import apparmor, bubblewrap, limits
from firsthand.ledger import Store
from firsthand.model.options import Options
from firsthand.quantities import format_size
from firsthand.recorder.spawn import spawn

LEAST_SPACE = 256 << 20


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    required: bool  # a run with no flags needs it
    detail: str
    remedy: str = ""

    @classmethod
    def failed(cls, name: str, error: FirsthandError, required: bool) -> Self:
        remedy = error.remedy.replace("Nothing was run.", "").strip()
        return cls(name, False, required, error.cause.strip(), remedy)


def checks() -> Iterator[Check]:
    yield _check("store", _store, required=True)
    yield _check("recording", partial(_isolation, "none"), required=True)
    yield _check("bubblewrap", lambda: bubblewrap.find(os.environ, os.getcwd()), required=True)
    yield _check("sandbox", partial(_isolation, "namespaces"), required=True)
    yield _check("certificates", partial(trust.examine, os.environ), required=True)
    if os.path.isdir("/sys/kernel/security/apparmor"):
        yield _check("apparmor", _apparmor)
    yield _check("ebpf", _ebpf)
    for name, kind in isolation.KINDS.items():
        if kind.own_kernel:
            yield _check(name, partial(_isolation, name))
    yield _check("--image", _images)
    yield _check("kernel rules", kernel_rules)
    for controller, flag in limits.FLAGS.items():
        yield _check(flag, partial(limits.examine, controller))


def trial(*command: str, **flags: Any) -> str:
    """Records a command, or `true`, for real, in a store of its own."""
    with tempfile.TemporaryDirectory(prefix="firsthand-") as folder:
        os.mkdir(workspace := f"{folder}/work")
        environ = {"PATH": os.environ.get("PATH", os.defpath), "HOME": folder}
        environ["FIRSTHAND_HOME"] = f"{folder}/store"
        quiet = subprocess.DEVNULL
        options = Options(command=list(command or ["true"]), workspace=workspace, **flags)
        run = spawn(options, environ, quiet, quiet, quiet)
        reader = Store(environ["FIRSTHAND_HOME"]).open(run)
        if reader.info.exit_code != 0 or not any(reader.events(["exec"])):
            raise FirsthandError("a trial run failed", "`firsthand run -- true` shows how.")
        return f"a trial run was recorded by the {reader.start.sensor} sensor"


def trial_with_rules(**flags: Any) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write("rules: 'rule trial: block exec \"firsthand-trial\"'")
        file.flush()
        return trial(policy=file.name, **flags)


def kernel_rules(tables: bytes = b"") -> str:
    """Whether the eBPF sensor can enforce rules here, or those of a compiled policy."""
    from firsthand.sensors.ebpf import lsm

    if why := lsm.obstacle(tables) if tables else lsm.absence():
        raise FirsthandError(why, "The supervisor enforces rules instead.")
    trial_with_rules(sensor="ebpf")
    return "a trial run's rules were enforced by BPF LSM"


def _check(name: str, attempt: Callable[[], str], required: bool = False) -> Check:
    try:
        return Check(name, True, required, attempt())
    except FirsthandError as error:
        return Check.failed(name, error, required)


def _apparmor() -> str:
    return apparmor.examine(os.path.realpath(bubblewrap.find(os.environ, os.getcwd())))


def _ebpf() -> str:
    from firsthand.sensors.ebpf import installation
    from firsthand.sensors.ebpf.sensor import Ebpf

    try:
        installation.find()
    except FirsthandError as error:
        raise FirsthandError(
            error.cause,
            "It is a small setuid program that makes recording quicker, and with `--sensor ebpf` "
            f"lets debuggers work.\nInstall it with `{installation.INSTALL}`. "
            "Or else the supervisor records.",
        ) from None
    recorded = trial(sensor="ebpf")
    try:
        Ebpf(None, isolated=True, strict=True).close()
    except FirsthandError as error:
        return f"{recorded}, which needs `--sensor ebpf` here.\n{error.cause}"
    return f"{recorded}, which is the default without rules"


def _images() -> str:
    from firsthand.images import pull

    return pull.examine(os.environ)


def _isolation(name: str) -> str:
    return isolation.KINDS[name].load().examine(partial(trial, isolation=name))


def _store() -> str:
    path = Store.default().path
    existing = next(folder for folder in (path, *path.parents) if folder.exists())
    if not os.access(existing, os.W_OK):
        raise FirsthandError(f"{existing} is not writable", "Move the store with FIRSTHAND_HOME.")
    free = shutil.disk_usage(existing).free
    if free < LEAST_SPACE:
        raise FirsthandError(
            f"{path} has only {format_size(free)} free",
            "Free some space (`firsthand gc`), or move the store with FIRSTHAND_HOME.",
        )
    return f"{path}, {format_size(free)} free"
