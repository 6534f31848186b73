"""A microVM's boot time, its idle memory, and what recording costs against no sensor.

    python bench/microvm.py [--rounds N]

The mixed work is that of overhead.py, in the workspace, and is timed inside the guest. Without a
sensor, the same machine runs a script in the supervisor's place, and no BPF program is loaded.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import figures
import overhead
import workloads

from firsthand.isolation.microvm import initramfs, kernel, qemu
from firsthand.isolation.microvm.machine import Machine
from firsthand.isolation.plan import Bind, Plan
from firsthand.sensors.protocols import Launch
from support import microvm, namespaces
from support.microvm import MICROVM
from support.user import User, need

TIMED = f"""
    cd "$1"; export HOME=/tmp PATH=/usr/bin:/bin LANG=C.UTF-8
    git config --global safe.directory '*'
    date +%s.%N >began; ({workloads.SCRIPTS["mixed"]}); rmdir mixed; date +%s.%N >ended
"""


def took(user):
    began, ended = (float((user.workspace / name).read_text()) for name in ("began", "ended"))
    (user.workspace / "ended").unlink()
    return ended - began


def boot(user):
    """Seconds from launch to the command's first line, and then megabytes of all processes."""
    began = time.perf_counter()
    command = ["sh", "-c", "echo; read line"]
    with user.start("run", *MICROVM, "--", *command, stdin=subprocess.PIPE) as run:
        assert run.stdout.readline(), run.communicate()
        seconds = time.perf_counter() - began
        time.sleep(3)
        size = overhead.megabytes()
        run.communicate("\n")
    return seconds, size


def recorded(user):
    user.firsthand("run", *MICROVM, "--", "sh", "-e", "work", user.workspace)
    return took(user)


def unrecorded(user):
    folder, here = Path(tempfile.mkdtemp(dir=user.home)), str(user.workspace)
    plan = Plan(
        workspace=Bind(here, here, True, "workspace"),
        home=Bind(tempfile.mkdtemp(dir=folder), "/mnt", True, "home"),
        tmp=Bind(tempfile.mkdtemp(dir=folder), "/tmp", True, "tmp"),
        binds=[Bind(path, path, False, "system") for path in ("/usr", "/etc")],
        links={path: os.readlink(path) for path in ("/bin", "/sbin", "/lib", "/lib64")},
        env={"PATH": "/usr/bin"},
    )
    script = f"""#!/steady{os.path.realpath(need("busybox"))} sh
        exec {initramfs.MACHINE} enclose /bin/sh -e {here}/work {here} >&8 2>&9
    """
    real = initramfs.program

    def program(name, *mode):
        return initramfs.file(script, 0o755) if name == "supervisor" else real(name, *mode)

    machine = Machine(folder / "machine", qemu.find(here), kernel.at_hand(user.env, user.store))
    with ExitStack() as stack, mock.patch.object(initramfs, "program", program):
        stack.callback(machine.close)
        control, _ = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        nothing = stack.enter_context(open(os.devnull, "r+b")).fileno()
        machine.boot(plan, Launch(command=[], env={}, cwd=here, stdio=(nothing, 2, 2)))
        machine.start(b"-", None, {"events": nothing, "control": control.fileno()}, 2)
        assert machine.wait() == 0, machine.said()
    return took(user)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=figures.FEWEST, help="of the mixed work")
    rounds = parser.parse_args().rounds
    with namespaces.made_up_machine(), tempfile.TemporaryDirectory() as folder:
        user = microvm.prepare(User(Path(folder)))
        user.write({"work": TIMED})
        print("Emulated." if qemu.accelerator() == qemu.EMULATION else "With KVM.")
        seconds, sizes = zip(*(boot(user) for _ in range(figures.FEWEST)), strict=True)
        print("Boot:", figures.shown(seconds, " s"))
        print("Idle memory (PSS), with the recorder:", figures.shown(sizes, " MB"), flush=True)
        pairs = []
        for number in range(rounds):
            order = (unrecorded, recorded)[:: -1 if number % 2 else 1]
            pairs.append({way: way(user) for way in order})
        if pairs:
            print(
                "Mixed work, no sensor:", figures.shown([each[unrecorded] for each in pairs], " s")
            )
            ratios = [each[recorded] / each[unrecorded] for each in pairs]
            print("Recorded:", figures.shown(ratios, "\u00d7", 1.15))


if __name__ == "__main__":
    main()
