"""A pytest plugin that runs the policy's live tests under the kernel's enforcement, in the guest.

Under emulation Python takes seconds to import firsthand, and the kernel to verify and attach
its programs. So that is done once, and each command is a fork of the test's process.
"""

import contextlib
import ctypes
import importlib
import mmap
import os
import pkgutil
import signal
import struct
import subprocess
import sys
import tempfile
import traceback

import pytest

from firsthand import cli, syscalls
from firsthand.sensors.ebpf import evaluator, helper, lsm
from firsthand.sensors.ebpf.kernels import HostKernel
from support.user import User

PACKAGES = "recorder gateway isolation home snapshots ledger audit policy secrets agents dialects"
TABLES = """actors carriers named writable connections judged reading notes stand_ins waiting ends
    peers supposed contents unchanged"""
WRITABLE = 64  # few enough to fill
SETTINGS_BYTES = 24576  # the pages of a struct settings
NEXT_KEY, DELETE = 4, 3


def empty(table):
    key = ctypes.create_string_buffer(24)
    at = ctypes.addressof(key)
    with contextlib.suppress(FileNotFoundError):
        while True:
            syscalls.bpf(NEXT_KEY, bytearray(struct.pack("IQQ", table, 0, at)))
            syscalls.bpf(DELETE, bytearray(struct.pack("IQ", table, at)))


@pytest.fixture(scope="session", autouse=True)
def loaded_once():
    for name in PACKAGES.split():
        package = importlib.import_module(f"firsthand.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for name in ("cli.commands.run", "cli.commands.events", "sensors.ebpf.sensor"):
        importlib.import_module(f"firsthand.{name}")
    shared = helper.for_run()
    given = dict(zip(helper.FOR_COLLECTOR, shared.receive().fds, strict=True))
    judge = evaluator.Evaluator(
        shared, lsm.programs_for(None, HostKernel()), {"writable": WRITABLE}
    )
    tables = [given["followed"], *map(judge.programs.descriptor, TABLES.split())]
    settings = mmap.mmap(given["settings"], SETTINGS_BYTES)

    def afresh():
        settings[:] = bytes(len(settings))
        for table in tables:
            empty(table)
        shared.send("start")
        return shared

    def reused(*arguments):
        """The last is the run's kernel, which knows where its files are."""
        if arguments:
            judge._kernel = arguments[-1]
        return judge

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(helper, "start_ahead", lambda: None)
        patch.setattr(helper, "for_run", afresh)
        patch.setattr(shared, "close", lambda: None)
        patch.setattr(lsm, "Evaluator", reused)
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
