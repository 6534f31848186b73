"""What the kernel's enforcement does otherwise than the supervisor's. test_kernel.py runs these in
the guest."""

import itertools
import os
import socket
import subprocess
import threading

import pytest

from firsthand.sensors.ebpf import lsm
from support.in_guest import WRITABLE
from support.servers import Web

GET = "curl -fsS http://example.test/"
PRELUDE = """
import errno, mmap, os, socket, sys, time
def attempt(name, act, *arguments):
    try:
        act(*arguments)
        print(name, "ok", flush=True)
    except OSError as error:
        print(name, errno.errorcode[error.errno], flush=True)
def secret():
    return open(".env", "rb").read()
def apart(*acts):
    if not (child := os.fork()):
        for act in acts:
            act()
        os._exit(0)
    assert not os.waitpid(child, 0)[1]
def after(name, act):
    # Prints EPERM if the act labels its process.
    apart(act, lambda: attempt(name, open, "shared/a", "w"))
def mapping(path):
    with open(path, "w+b") as file:
        file.truncate(9)
        return mmap.mmap(file.fileno(), 9)
"""


@pytest.fixture
def secrets(governed):
    governed.rules("""
        source SECRET = file "**/.env"
        source SECRET = file "vault/**"
        rule local:
          block connect endpoint "*" if SECRET unless target "localhost"
          block write file "shared/**" if SECRET
          block exec "send" if SECRET
    """)
    governed.user.write({".env": "KEY=hunter2\n", "vault/key": "hunter3\n", "shared/.keep": ""})
    governed.programs("send")
    return governed


def attempts(governed, script, *flags):
    governed.user.write({"attempts.py": PRELUDE + script})
    return dict(map(str.split, governed.sh("python3 -S attempts.py", *flags).stdout.splitlines()))


def test_a_label_refuses_the_use_of_what_was_open_before_it_came(secrets, web):
    script = """
peer, local = socket.create_connection(("example.test", 80)), socket.socket()
early, moved = (os.open(name, os.O_RDWR | os.O_CREAT) for name in ("shared/a", "c"))
os.rename("c", "shared/c")
attempt("clean", os.write, early, b"hello")
attempt("read", secret)
attempt("map", mmap.mmap, early, 1)
attempt("send", peer.send, b"hunter2")
attempt("redirected", peer.sendto, b"hunter2", ("127.0.0.1", 80))
attempt("write", os.write, early, b"hunter2")
attempt("moved", os.write, moved, b"hunter2")
attempt("sendfile", os.sendfile, early, os.open(".env", 0), 0, 5)
attempt("copy", os.copy_file_range, os.open(".env", 0), early, 5)
attempt("truncate", os.ftruncate, early, 0)
attempt("datagram", socket.socket(type=socket.SOCK_DGRAM).sendto, b"x", ("192.0.2.10", 9))
attempt("splice", os.splice, os.open(".env", 0), os.pipe()[1], 5)
"""
    done = attempts(secrets, script)
    assert [done.pop(name) for name in ("clean", "read", "splice")] == ["ok", "ok", "EINVAL"]
    assert set(done.values()) == {"EPERM"} and len(done) == 9, done
    shared = secrets.user.workspace / "shared"
    assert [(shared / name).read_text() for name in "ac"] == ["hello", ""]
    targets = {verdict["target"] for verdict in secrets.events("verdict")}
    assert targets == {"example.test:80", "192.0.2.10:9", f"{shared}/a", f"{shared}/c"}
    assert not web.received


def test_sendfile_is_a_write_to_a_pipe_and_a_send_on_a_socket(secrets, web):
    """It is how busybox's cat and Python's socket.sendfile copy."""
    script = """
peer, (out, into) = socket.create_connection(("example.test", 80)), os.pipe()
(near, far), (one, other) = socket.socketpair(), socket.socketpair()
attempt("clean", os.sendfile, peer.fileno(), os.open("attempts.py", 0), 0, 1)
one.send(b"hello")
attempt("relayed", os.sendfile, into, other.fileno(), None, 5)
if not os.fork():
    for name, fd in (("remote", peer.fileno()), ("pipe", into), ("unix", near.fileno())):
        attempt(name, os.sendfile, fd, os.open(".env", 0), 0, 5)
    os._exit(0)
os.wait()
for name, fd in (("after_pipe", out), ("after_unix", far.fileno())):
    after(name, lambda: os.read(fd, 99))
"""
    expected = dict.fromkeys(("clean", "pipe", "unix"), "ok") | {"relayed": "EINVAL"}
    expected |= dict.fromkeys(("remote", "after_pipe", "after_unix"), "EPERM")
    assert attempts(secrets, script) == expected


def test_git_moves_a_folder_and_each_file_in_it_is_judged(secrets):
    files = ("lib/deep/a.py", "d/deep/plain", "shared/old/b", "one/c", "shared/two/d")
    secrets.user.write(dict.fromkeys(files, "hello\n"))
    secrets.user.outside("sh", "-c", "git init -q && git add lib d shared")
    script = """
import ctypes
def git(name, *paths):
    print(name, "failed" if os.spawnlp(os.P_WAIT, "git", "git", "mv", *paths) else "ok", flush=True)
apart(lambda: os.write(os.open("d/deep/copy", os.O_WRONLY | os.O_CREAT), secret()))
git("into", "lib", "shared/lib")
git("within", "shared/old", "shared/new")
git("labelled", "d", "shared/d")
os.system("git add vault")
git("source", "vault", "open")
after("still_a_source", lambda: open("open/key").read())
after("plain", lambda: open("shared/lib/deep/a.py").read())
exchange = ctypes.CDLL(None).renameat2
print("exchange", exchange(-100, b"one", -100, b"shared/two", 2))
print("exchange_labelled", exchange(-100, b"shared/two", -100, b"d", 2))
os.makedirs("/".join(["long", *["x" * 250] * 4]))
attempt("unlisted", os.rename, "long", "shared/long")
"""
    assert attempts(secrets, script) == {
        **dict.fromkeys(("into", "within", "source", "plain"), "ok"),
        "labelled": "failed",
        "still_a_source": "EPERM",
        "unlisted": "EXDEV",
        "exchange": "0",
        "exchange_labelled": "-1",
    }
    shared = secrets.user.workspace / "shared"
    found = {str(path.relative_to(shared)) for path in shared.rglob("*") if path.is_file()}
    assert found == {".keep", "a", "lib/deep/a.py", "new/b", "two/c"}
    targets = [verdict["target"] for verdict in secrets.events("verdict")]
    assert targets == [f"{shared}/{name}" for name in ("d/deep/copy", "a", "two/deep/copy")]


def test_a_folder_whose_names_change_while_it_is_listed_is_not_moved_by_that_list(secrets):
    script = """
for n in range(100):
    os.makedirs(f"d/{n}")
def back_and_forth(times):
    for _ in range(times):
        os.rename("d", "shared/d")
        os.rename("shared/d", "d")
attempt("quiet", back_and_forth, 2)
folder = os.open("d/7", os.O_PATH)
if not os.fork():
    for n in range(10**9):
        os.mkdir(str(n), dir_fd=folder)
        time.sleep(0.01)
attempt("busy", back_and_forth, 500)
"""
    assert attempts(secrets, script) == {"quiet": "ok", "busy": "EXDEV"}


def test_a_mapping_sets_no_clause_off_until_a_label_would_reach_it(secrets):
    script = """
def direct():
    held = mapping("shared/m")
    held[:5] = b"hello"
    attempt("direct", secret)
    held.close()
    attempt("unmapped", secret)
def moved():
    held = mapping("n")
    attempt("move", os.rename, "n", "shared/n")
    attempt("moved", secret)
def piped():
    out, into = os.pipe()
    apart(lambda: os.write(into, secret()))
    held = mapping("shared/p")
    attempt("piped", os.read, out, 9)
def neighbour():
    memory, (out, into) = mmap.mmap(-1, 9), os.pipe()
    if not (child := os.fork()):
        os.read(out, 1)
        attempt("neighbour", secret)
        os._exit(0)
    held = mapping("shared/q")
    os.write(into, b".")
    os.wait()
def waiting():
    (out, into), parent = os.pipe(), os.getpid()
    if not os.fork():
        data = secret()
        while "pipe_read" not in open(f"/proc/{parent}/wchan").read():
            time.sleep(0.05)
        attempt("waiting", os.write, into, data)
        os._exit(0)
    os.close(into)
    held = mapping("shared/r")
    assert os.read(out, 9) == b""
def many():
    held = [mmap.mmap(-1, 9) for _ in range(40)], mapping("shared/s")
    attempt("many", secret)
def elsewhere():
    held = mapping("t")
    attempt("elsewhere", secret)
for case in (direct, moved, piped, neighbour, waiting, elsewhere, many):
    apart(case)
"""
    refused = dict.fromkeys(("direct", "moved", "piped", "neighbour", "waiting", "many"), "EPERM")
    allowed = dict.fromkeys(("unmapped", "move", "elsewhere"), "ok")
    assert attempts(secrets, script) == refused | allowed
    shared = secrets.user.workspace / "shared"
    targets = [verdict["target"] for verdict in secrets.events("verdict")]
    assert targets == [f"{shared}/{name}" for name in "mnpqrs"]
    assert (shared / "m").read_bytes() == b"hello" + bytes(4)


def test_only_files_that_are_open_can_fill_the_table_of_writable_ones(secrets):
    script = f"""
early = os.open("shared/early", os.O_WRONLY | os.O_CREAT)
for n in range({3 * WRITABLE}):
    open(f"shared/closed{{n}}", "w").close()
apart(secret, lambda: attempt("early", os.write, early, b"hunter2"))
held = []
try:
    while len(held) < {2 * WRITABLE}:
        held.append(open(f"shared/open{{len(held)}}", "w"))
except PermissionError:
    os._exit(len(held))
"""
    secrets.user.write({"attempts.py": PRELUDE + script})
    assert secrets.sh("python3 -S attempts.py", status=WRITABLE - 1).stdout == "early EPERM\n"
    assert [verdict["rule"] for verdict in secrets.events("verdict")] == ["local", "out-of-room"]


def test_a_refusal_for_want_of_room_to_work_in_has_a_verdict(secrets):
    programs, pipe = lsm.Evaluator().programs, secrets.user.workspace / "pipe"
    os.mkfifo(pipe)

    def mark(busy):
        for key in (number.to_bytes(4, "little") for number in itertools.count()):
            if programs.lookup("works", key) is None:
                return
            programs.update("works", key, bytes([busy]))

    def crowd():
        with open(pipe, "w"):
            mark(1)

    script = """
open("pipe").read()
attempt("open", open, "attempts.py")
attempt("mkdir", os.mkdir, "d")
"""
    threading.Thread(target=crowd, daemon=True).start()
    try:
        assert attempts(secrets, script) == {"open": "EPERM", "mkdir": "EPERM"}
    finally:
        mark(0)
    assert [verdict["rule"] for verdict in secrets.events("verdict")] == ["out-of-room"] * 2


def test_multipath_tcp_is_not_offered(secrets):
    socket.socket(proto=socket.IPPROTO_MPTCP).close()
    script = """
for name, family in (("four", socket.AF_INET), ("six", socket.AF_INET6)):
    attempt(name, socket.socket, family, socket.SOCK_STREAM, socket.IPPROTO_MPTCP)
attempt("tcp", socket.socket)
"""
    expected = dict.fromkeys(("four", "six"), "EPROTONOSUPPORT")
    assert attempts(secrets, script) == expected | {"tcp": "ok"}


def test_a_new_pipe_or_socket_has_no_label_of_one_that_was_freed_outside_the_run(secrets):
    """The test holds the last descriptors of the labelled ones."""
    script = """
keeper, server = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
keeper.connect("keeper")
server.bind("/tmp/s")
server.listen()
def connection():
    client = socket.socket(socket.AF_UNIX)
    client.connect("/tmp/s")
    return [server.accept()[0].detach(), client.detach()]
def pairs():
    makers = os.pipe, connection, lambda: [end.detach() for end in socket.socketpair()]
    return [make() for make in makers * 10]
old = pairs()
apart(lambda: [os.write(into, secret()) for _, into in old])
for n in range(3):
    after(f"old{n}", lambda: os.read(old[n][0], 1))
held = [fd for pair in old for fd in pair]
socket.send_fds(keeper, [b"."], held)
for fd in held:
    os.close(fd)
keeper.send(b".")
keeper.recv(1)
new = pairs()
after("new", lambda: [(os.write(into, b"."), os.read(out, 1)) for out, into in new])
"""

    def keep():
        with server.accept()[0] as peer:
            held = socket.recv_fds(peer, 1, 60)[1]
            peer.recv(1)
            for fd in held:
                os.close(fd)
            peer.send(b".")

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(secrets.user.workspace / "keeper"))
        server.listen()
        threading.Thread(target=keep, daemon=True).start()
        done = attempts(secrets, script, "--isolation", "none")
    assert done == dict.fromkeys(("old0", "old1", "old2"), "EPERM") | {"new": "ok"}


def test_a_udp_receive_takes_the_labels_of_its_port_and_of_its_peer(governed):
    """The addresses are on the loopback device of a network that the script makes for itself."""
    governed.rules("""
        source SECRET = file "**/.env"
        source SECRET = endpoint "192.0.2.1:9004"
        rule local: block write file "shared/**" if SECRET
    """)
    governed.user.write({".env": "KEY=hunter2\n", "shared/.keep": ""})
    script = """
import ctypes, fcntl, struct
assert not ctypes.CDLL(None).unshare(0x50000000)
def udp(*address):
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind(address or ("", 0))
    return made
HOST, control = "192.0.2.1", socket.socket()
fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))
fcntl.ioctl(control, 0x8916, struct.pack("16sHH4s16x", b"lo:1", 2, 0, socket.inet_aton(HOST)))
def tell(server):
    apart(lambda: udp().sendto(secret(), server.getsockname()))
for name, address in (("loopback", ("127.0.0.1", 9000)), ("own", (HOST, 9001))):
    server = udp(*address)
    tell(server)
    after(name, lambda: server.recv(99))
for name, port in (("clean", 9002), ("peer", 9003), ("source", 9004)):
    server, client = udp(HOST, port), udp()
    apart(lambda: client.sendto(b"?", (HOST, port)))
    if name == "peer":
        tell(server)
    server.sendto(b"!", (HOST, client.getsockname()[1]))
    after(name, lambda: client.recv(99))
"""
    labelled = dict.fromkeys(("loopback", "own", "peer", "source"), "EPERM")
    assert attempts(governed, script) == labelled | {"clean": "ok"}


def test_files_with_one_number_in_two_btrfs_subvolumes_have_their_own_labels(secrets, tmp_path):
    disk, image = secrets.user.workspace / "disk", tmp_path / "image"
    make = f"""mkdir {disk}; truncate -s 120M {image}
        /usr/sbin/mkfs.btrfs -q {image}
        mount -o loop {image} {disk}; btrfs subvolume create {disk}/a
        btrfs subvolume create {disk}/b"""
    subprocess.run(["sh", "-ec", make], check=True)
    script = """
apart(lambda: os.write(os.open("disk/a/file", os.O_WRONLY | os.O_CREAT), secret()))
os.write(os.open("disk/b/file", os.O_WRONLY | os.O_CREAT), b"hello")
assert os.stat("disk/a/file").st_ino == os.stat("disk/b/file").st_ino
for name in "ab":
    after(name, lambda: open(f"disk/{name}/file").read())
"""
    try:
        assert attempts(secrets, script) == {"a": "EPERM", "b": "ok"}
    finally:
        subprocess.run(["umount", disk], check=True)


def test_what_the_hooks_could_not_judge_is_refused_and_a_message_queue_is_not(secrets):
    script = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def call(name, *arguments):
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), "")
if not (child := os.fork()):
    os.read(os.pipe()[0], 1)
attempt("memory", open, f"/proc/{child}/mem", "rb")
attempt("ptrace", call, "ptrace", 16, child, 0, 0)
attempt("queue", call, "mq_open", b"/q", os.O_CREAT | os.O_RDWR, 0o600, None)
attempt("unshare", call, "unshare", 0x10020000)
attempt("mount", call, "mount", b"vault", b"/tmp", None, 0x1000, None)
"""
    expected = {"memory": "EACCES", "ptrace": "EPERM", "unshare": "ok", "mount": "EPERM"}
    assert attempts(secrets, script) == expected | {"queue": "ok"}
    assert [event["denied"] for event in secrets.events("mount")] == ["unjudgeable"]


def test_labels_cross_a_unix_datagram_and_a_read_that_was_already_waiting(secrets):
    script = """
def child(name, take):
    if not os.fork():
        take()
        attempt(name, os.execvp, "send", ["send"])
        os._exit(0)
    return lambda give, *to: os.fork() or (give(open(".env", "rb").read(), *to), os._exit(0))
server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
server.bind("/tmp/s")
client = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
child("datagram", lambda: server.recv(99))(client.sendto, "/tmp/s")
out, into = os.pipe()
child("pipe", lambda: os.read(out, 99))(lambda data: os.write(into, data))
for _ in range(4):
    os.wait()
"""
    assert attempts(secrets, script) == {"datagram": "EPERM", "pipe": "EPERM"}


def test_a_process_outside_the_run_is_not_judged(governed):
    """The server is in the recorder's parent, and reads the forbidden file while the run waits."""
    governed.rules('rule no: block read file "key"')
    governed.user.write({"key": "hello"})

    def serve(request):
        request.reply((governed.user.workspace / "key").read_bytes())

    with Web({"*": serve}, address="127.0.0.1") as server:
        flags = "--allow-host", f"127.0.0.1:{server.port}"
        script = f"busybox wget -qO- http://127.0.0.1:{server.port}/; cat key || echo ' refused'"
        assert governed.sh(script, *flags).stdout == "hello refused\n"


def test_opening_a_pipe_by_its_number_creates_no_file_in_proc(governed):
    """As `echo >/dev/stderr` and `tee >(cmd)` do, with O_CREAT."""
    governed.rules('rule inside: kill write file "**" unless target "./**"')
    assert governed.sh("echo hello 3>&1 >/dev/fd/3 | cat").stdout == "hello\n"
    assert not governed.fired()


def test_a_rule_that_asks_stops_the_run_before_it_starts(governed):
    governed.rules('rule sure: ask exec "deploy"')
    refused = governed.sh("touch ran", "--sensor", "ebpf", status=125)
    assert "rule sure has `ask`" in refused.stderr and "--sensor supervisor" in refused.stderr
    assert not (governed.user.workspace / "ran").exists()
