"""A pytest plugin that runs the policy's live tests under the kernel's enforcement, in the guest.

Under emulation Python takes seconds to import firsthand, and the kernel to verify and attach
its programs. So that is done once, and each command is a fork of the test's process.
"""

import ctypes
import importlib
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import traceback

import pytest

from firsthand import cli
from firsthand.sensors.ebpf import evaluator, libbpf, lsm, programs
from support.user import User

PACKAGES = "recorder gateway isolation home snapshots ledger audit policy secrets agents dialects"
TABLES = "actors carriers named writable connections judged reading notes stand_ins waiting"


def empty(loaded, name):
    key = ctypes.create_string_buffer(16)
    while not libbpf._library().bpf_map_get_next_key(loaded.map(name), None, key):
        loaded.delete(name, key.raw)


@pytest.fixture(scope="session", autouse=True)
def loaded_once():
    for name in PACKAGES.split():
        package = importlib.import_module(f"firsthand.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for name in ("cli.commands.run", "cli.commands.events", "sensors.ebpf.sensor"):
        importlib.import_module(f"firsthand.{name}")
    sensor, on_cgroup = programs.for_run()
    share = {name: sensor.map(name) for name in lsm.SHARED}
    judge = evaluator.Evaluator(lsm.programs_for(None), share)

    for name in lsm.programs_for(None)[len(lsm.CALLED) :]:
        judge.programs.attach(name)

    def afresh():
        sensor.update("settings", bytes(4), b"")
        empty(sensor, "followed")
        for name in TABLES.split():
            empty(judge.programs, name)
        return sensor, on_cgroup

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "for_run", afresh)
        patch.setattr(lsm, "Evaluator", lambda *_, **__: judge)
        patch.setattr(judge.programs, "attach", lambda name: None)
        patch.setattr(User, "firsthand", forked)
        assert not lsm.absence()
        yield


def forked(user, *args, status=0):
    args = list(map(str, args))
    if args[0] == "run" and "--sensor" not in args:
        args[1:1] = ["--sensor", "ebpf"]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        if not (child := os.fork()):
            try:
                for fd, file in enumerate((os.open(os.devnull, os.O_RDONLY), out, err)):
                    os.dup2(file.fileno() if fd else file, fd)
                sys.stdout, sys.stderr = (open(fd, "w", 1) for fd in (1, 2))  # noqa: SIM115
                os.chdir(user.workspace)
                os.environ.clear()
                os.environ.update(user.env)
                sys.argv = ["firsthand", *args]
                cli.main()
            except SystemExit as leaving:
                sys.stdout.flush()
                os._exit(leaving.code)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(99)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        stdout, stderr = (file.seek(0) or file.read() for file in (out, err))
    assert status in (None, code), f"{code}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(args, code, stdout, stderr)
