"""The switch that puts the tests under gVisor, and what a sensor alone needs there.

FIRSTHAND_TEST_ISOLATION=gvisor scripts/test tests/sensor tests/gateway tests/policy
"""

import contextlib
import os
import re
import select
import shlex
import socket
import threading

import pytest

from firsthand.isolation.gvisor.container import Container
from firsthand.isolation.plan import Bind, Plan
from firsthand.sensors import programs

EVERYWHERE = os.environ.get("FIRSTHAND_TEST_ISOLATION") == "gvisor"

# The tests that can't pass there as they are. docs/reference/gvisor.md lists the differences, and
# tests/gvisor/test_inside.py asks what can be asked in their place.
DIFFERENCES = {
    "standard streams are pipes": ["every_way_out[gvisor-pwrite"],
    "there is no copy_file_range or vmsplice": [
        "every_way_out[gvisor-copy_file_range",
        "every_way_out[gvisor-vmsplice",
    ],
    "bubblewrap does not start": [
        "test_a_nested_sandbox_works_and_its",
        "test_a_bind_mount_does_not_hide",
        "holds_by_any_path[gvisor-{bwrap}",
    ],
    "a FIFO that the run makes exists inside only": ["test_links_are_not_followed_and_odd_files"],
    "there are no leases": ["test_an_open_that_waits_for_a_lease"],
    "files have other devices and inodes": ["test_an_open_has_its_resolved_path_identity"],
    "some errors differ from Linux's": ["test_random_acts_have_the_same_results_as_without"],
    "/proc tells no masks of signals or cores": [
        "test_the_command_gets_its_environment_and_no_descriptor",
        "test_children_threads_and_programs_get_their_creators_cores",
    ],
    "there is no eBPF sensor": ["test_auto_takes_ebpf_only", "opens_reaches_the_ledger_whole"],
    "process 1 can be killed": ["test_the_launcher_is_out_of_reach"],
    "the host does not see the run's processes": [
        "test_nothing_outlives_the_command",
        "test_processes.py::test_the_workload_dies_with_the_recorder",
    ],
    "only a stream socket with a path can be named": [
        "unless_named[gvisor-named-abstract",
        "unless_named[gvisor-named-path-2",
    ],
}
if os.getuid() == 0:
    DIFFERENCES["root keeps its rights over files"] = ["lends_the_workload_none_of_its_rights"]


def skip_differences(items):
    for item in items if EVERYWHERE else ():
        for reason, names in DIFFERENCES.items():
            if any(name in item.nodeid for name in names):
                item.add_marker(pytest.mark.skip(f"under gVisor, {reason}"))


def switched(args):
    """The arguments of `firsthand`. A run that is to have no isolation stays so."""
    if not EVERYWHERE or args[:1] != ["run"]:
        return args
    end = args.index("--") if "--" in args else len(args)
    flags = [re.sub("^(--isolation=)?namespaces$", r"\1gvisor", word) for word in args[1:end]]
    return ["run", "--isolation", "gvisor", *flags, *args[end:]]  # the last of the two counts


def container_for(root, folder, tools):
    """As sensing.bubblewrap: the host's files, of which only `folder` can be written."""
    for name in ("home", "tmp"):
        (root / name).mkdir(exist_ok=True)
    shown = [path for path in ("/usr", "/etc", str(tools.resolve())) if os.path.exists(path)]
    tops = ("/bin", "/sbin", "/lib", "/lib64")
    plan = Plan(
        workspace=Bind(str(folder), str(folder), True, "workspace"),
        home=Bind(str(root / "home"), "/mnt", True, "home"),
        tmp=Bind(str(root / "tmp"), "/tmp", True, "tmp"),
        binds=[Bind(path, path, False, "system") for path in shown],
        links={path: os.readlink(path) for path in tops if os.path.islink(path)},
    )
    private = root / f"container-{os.urandom(4).hex()}"
    return Container(private, {"PATH": "/usr/bin"}, str(folder)), plan


def bridge(sandbox, port):
    """Passes connections to `port` inside on to the test's server, from the same local port."""
    door = sandbox.inside_socket(socket.AF_INET, socket.SOCK_STREAM)
    door.bind(("127.0.0.1", port))

    def serve():
        peers = {}
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
            while door.fileno() >= 0:
                for ready in select.select([door, *peers], [], [], 0.1)[0]:
                    if ready is door:
                        with contextlib.suppress(BlockingIOError):
                            inner, source = door.accept()
                            outer = socket.create_connection(("127.0.0.1", port), None, source)
                            peers |= {stack.enter_context(inner): stack.enter_context(outer)}
                            peers |= {outer: inner}
                    elif data := ready.recv(65536):
                        peers[ready].sendall(data)
                    else:
                        peers.pop(ready).shutdown(socket.SHUT_WR)

    threading.Thread(target=serve, daemon=True).start()
    return door


def bare(root, folder, tools, command):
    """What a command prints in the same sandbox, with a script in the supervisor's place."""
    container, plan = container_for(root, folder, tools)
    relay = str(programs.find("relay"))
    stand_in = root / "supervisor"
    stand_in.touch(0o755)
    words = shlex.join([*container.build(plan, [relay, str(stand_in)]), *command])
    stand_in.write_text(
        f"#!/bin/sh\ncd {shlex.quote(str(folder))}\nexec {words} >&8 2>&9 3<&- 4<&- 5<&-\n"
    )
    with contextlib.ExitStack() as stack:
        stack.callback(container.close)
        control, _ = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        nothing = stack.enter_context(open(os.devnull, "r+b")).fileno()
        said = stack.enter_context(open(root / "said", "w")).fileno()
        channels = {"events": nothing, "control": control.fileno(), "errors": said}
        container.start(b"-", None, **channels, stdio=(nothing, said, said), terminal=None)
        assert container.wait() == 0, (root / "said").read_text()
    return (root / "said").read_text()
