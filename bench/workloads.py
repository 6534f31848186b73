"""The work that overhead.py times."""

import http.server
import json
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from supplies import NODE_MODULES, WHEELS

from firsthand.scripted import Edit, Read, ScriptedModel, Shell, Write
from support.agents import Claude

PYTHON = "/usr/bin/python3"
SCRIPTS = {
    "mixed": f"""
        mkdir mixed; cd mixed  # sandbox-runtime keeps a new .git at the top from being written
        cp -r "$({PYTHON} -c 'import os; print(os.path.dirname(os.__file__))')" lib
        {PYTHON} -m compileall -q -f lib
        grep -r import lib > /dev/null
        printf '#include <stdio.h>\\nint main(void) {{ puts("hi"); }}\\n' > a.c
        for n in $(seq 15); do gcc -O2 a.c -o a$n; done
        git init -q; git add lib a*
        rm -rf lib a* .git
    """,
    "install": f"""
        {PYTHON} -m venv .venv
        .venv/bin/pip install -q --no-index --find-links wheels pytest
        .venv/bin/pytest -q > /dev/null
    """,
    "search": "for n in $(seq 10); do rg -uu -c 'require[(]' node_modules > /dev/null; done",
    "copy": "rm -rf node_modules; cp -r ../packages node_modules",
    "parallel-build": """
        for n in $(seq 100); do
            printf '#include <%s.h>\\n' stdio stdlib string pthread signal math > $n.c
            echo "int f$n(char *s) { return printf(s, strlen(s)); }" >> $n.c
        done
        make -s -j "$(nproc)" CC=gcc CFLAGS=-O2 $(seq -f %g.o 100)
        rm ./*.[co]
    """,
    "execs": "for n in $(seq 1000); do /bin/true; done",
    "opens": f"""
        {PYTHON} -c 'import os\nfor _ in range(100_000): os.close(os.open("/etc/passwd", 0))'
    """,
}

# These print the median time of one act.
_TIMED = """
import statistics, time
{setup}
def timed():
    began = time.perf_counter()
    {act}
    return time.perf_counter() - began
print(statistics.median(timed() for _ in range({times})))
"""
_SERVER = """
import http.client, http.server, threading
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self): self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + bytes(1000))
server = http.server.HTTPServer(("127.0.0.1", 0), Page)
threading.Thread(target=server.serve_forever, daemon=True).start()
def get():
    link = http.client.HTTPConnection(*server.server_address)
    link.request("GET", "/")
    assert len(link.getresponse().read()) == 1000
"""
_WRITER = """
import os
block = os.urandom(100_000)
def write():
    with open("big", "wb") as file:
        for _ in range(100): file.write(block)
    os.unlink("big")
"""

_COMMIT = "git add -A && git -c user.name=n -c user.email=n@example.com commit -qm"
_PROJECT = {
    "Makefile": "CFLAGS = -O2 -Wall\ncalc: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n",
    ".gitignore": "*.o\ncalc\n__pycache__\n",
    "main.c": "#include <stdio.h>\n#include <stdlib.h>\nint scale(int);\n"
    'int main(int argc, char **argv) { printf("%d\\n", scale(atoi(argv[1]))); }\n',
    "scale.c": "#include <stdlib.h>\nint scale(int n) { return abs(n) * 1; }\n",
    "test_0.py": "",
}
_TEST = """import subprocess, unittest
class Scale(unittest.TestCase):
    def test_it_is_linear(self):
        one, many = (int(subprocess.check_output(["./calc", n])) for n in ("1", "{n}"))
        self.assertEqual(many, one * {n})
"""
# An agent that does as little as one can, so that thousands of steps take seconds. It sends its
# last 50 steps each time, and waits for a line at each step that it is given.
_STEPPER = """
import http.client, json, os, subprocess, sys
link = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
task, past = '{"role": "user", "content": "Do the task."}', []
head = '{"model": "m", "tools": [{"name": "Bash", "input_schema": {}}], "messages": [%s]}'
for step in range(1, int(sys.argv[-1]) + 1):
    body = head % ",".join([task, *past])
    link.request("POST", "/v1/messages", body, {"content-type": "application/json"})
    (call,) = json.load(link.getresponse())["content"]
    said = subprocess.check_output(["sh", "-c", call["input"]["command"]], text=True)
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": said}
    for role, part in (("assistant", call), ("user", result)):
        past[:] = [*past[-99:], json.dumps({"role": role, "content": [part]})]
    if str(step) in sys.argv:
        print(flush=True)
        input()
"""


@dataclass
class Job:
    command: list[str]
    port: int = 0  # of a model on loopback, which it must reach
    check: Callable[[], bool] = lambda: True  # whether the work was really done
    reads: Sequence[Path] = ()  # folders beside the workspace


def plain(*command):
    @contextmanager
    def job(user):
        yield Job(list(command))

    return job


def script(name):
    return plain("sh", "-ec", SCRIPTS[name])


def _timed(setup, act, times):
    return plain(PYTHON, "-c", _TIMED.format(setup=setup, act=act, times=times))


loop = _timed("", "sum(n * n for n in range(300_000))", 25)
get = _timed(_SERVER, "get()", 300)
write = _timed(_WRITER, "write()", 40)
idle = plain("sh", "-c", "echo; read line")


@contextmanager
def warm_up(user):
    user.with_agents().write({"a.c": "int main(void) {}"})
    yield Job(["sh", "-c", "gcc a.c; git init -q; python3 -c ''; claude --version"])


def _repository(user, files):
    user.write(files)
    user.outside("sh", "-ec", f"git init -q; {_COMMIT} first")


@contextmanager
def install(user):
    suite = {f"test_{n}.py": f"def test_it():\n    assert {n} + 1 > {n}\n" for n in range(20)}
    _repository(user, suite | {".gitignore": ".venv\n__pycache__\nwheels\n"})
    shutil.copytree(WHEELS, user.workspace / "wheels")
    yield Job(["sh", "-ec", SCRIPTS["install"]])


def in_node_project(name):
    """The project lasts from run to run, as a real one does."""

    @contextmanager
    def job(user):
        packages = user.home / "packages"
        if not packages.exists():
            _repository(user, {"package.json": "{}", ".gitignore": "node_modules\n"})
            for copy in (packages, user.workspace / "node_modules"):
                shutil.copytree(NODE_MODULES, copy, symlinks=True)
        yield Job(["sh", "-ec", SCRIPTS[name]], reads=[packages] * (name == "copy"))

    return job


@contextmanager
def agent(user, reply_seconds=0):
    """Claude Code, for 30 steps: it reads, edits, builds, tests and commits a small C program."""

    class Model(ScriptedModel):
        def answer(self, received, dialect):
            time.sleep(reply_seconds)
            return super().answer(received, dialect)

    _repository(user, _PROJECT)
    lines = [Shell("ls && git log --oneline")]
    for n in range(1, 5):
        lines += [
            Shell("grep -rn scale --include=*.c ."),
            Read("scale.c"),
            Edit("scale.c", f"* {n};", f"* {n + 1};"),
            Shell("make"),
            Write(f"test_{n}.py", _TEST.format(n=n + 1)),
            Shell("python3 -m unittest"),
            Shell(f"git diff && {_COMMIT} 'Scale by {n + 1}'"),
        ]
    claude = Claude(user)
    with claude.model([*lines, "Done."], Model) as model:
        claude.configure(model.url)
        yield Job(
            claude.command("Do the task."),
            model.port,
            lambda: len(model.requests) == 30 and "Ran 4 tests" in model.results["call_t28c1"],
        )


@contextmanager
def steps(user, stops=(200, 2000)):
    numbers = count(1)

    class Model(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            n = next(numbers)
            command = {"command": f"echo {n} > notes{n % 20}; echo {n}"}
            call = {"type": "tool_use", "id": f"call_{n}", "name": "Bash", "input": command}
            reply = {"type": "message", "role": "assistant", "stop_reason": "tool_use"}
            body = json.dumps(reply | {"content": [call]})
            head = f"content-type: application/json\r\ncontent-length: {len(body)}"
            self.wfile.write(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        user.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        yield Job([PYTHON, "-c", _STEPPER, *map(str, stops)], server.server_port)
        server.shutdown()
