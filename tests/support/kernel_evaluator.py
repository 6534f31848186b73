"""The evaluator in the kernel, behind the reference evaluator's own calls."""

import os

import pytest

from firsthand.errors import FirsthandError
from firsthand.policy.kernel import Layout
from firsthand.policy.reference import Ruling
from firsthand.sensors.ebpf.evaluator import Call, Endpoint, Evaluator, Identity, Kind, Subject
from firsthand.sensors.ebpf.helper import Helper
from firsthand.text import from_bytes, to_bytes
from support.evaluator import PARTS

MAPS = ("actors", "carriers", "named", "writable", "connections")


def load():
    try:
        return Evaluator(Helper(), ["tried"], sizes=dict.fromkeys(MAPS, 4096))
    except FirsthandError as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


class InKernel:
    """Each is a device of its own, so that the nodes of those before it are out of its way."""

    device = 0

    def __init__(self, evaluator, tables):
        self._evaluator, self._names, self._layout = evaluator, tables.labels, Layout(tables.data)
        self._text, self._pids = b"", set()
        InKernel.device += 1
        evaluator.set_policy(self._layout)

    def _identity(self, node):
        return Identity(self.device, node) if node else Identity()

    def _span(self, text):
        """With room for a slash after it."""
        self._text += to_bytes(text) + b"\0"
        return len(self._text) - len(to_bytes(text)) - 1, len(to_bytes(text))

    def _file(self, file):
        spans = self._span(file.path), self._span(file.asked)
        return Subject(self._identity(file.node), *spans, file.folder)

    def _endpoint(self, to):
        head = to.name.encode(), tuple(to.address.to_bytes(16)), to.port, PARTS.index(to.part)
        return Endpoint(*head, to.admitted, *map(self._identity, (to.socket, to.sink, to.source)))

    def _program(self, program):
        words = ["name", *program.arguments]
        return {
            "names": tuple(map(self._span, program.names)),
            "count": len(program.names),
            "proven": program.proven,
            "files": tuple(map(self._identity, program.nodes)),
            "arguments": b"".join(to_bytes(word) + b"\0" for word in words),
            "argument_count": len(words),
        }

    def _call(self, kind, pid, **fields):
        text, self._text = self._text, b""
        self._pids.add(pid)
        return self._evaluator.call(Call(kind, pid=pid, **fields), text)

    def _judge(self, kind, pid, target="", **fields):
        """A target that the call's own text does not have is taken on trust."""
        text, call = self._text, self._call(kind, pid, **fields)
        if not call.effect:
            return None
        rule, effect, operation = self._layout.clauses[call.clause]
        named = from_bytes(text[call.target.at :][: call.target.size])
        return Ruling(effect, call.clause, rule, operation, named or target)

    def labels_of(self, pid):
        actor = self._evaluator.programs.lookup("actors", pid.to_bytes(4, "little"))
        bits = int.from_bytes(actor[:8], "little")
        return frozenset(name for bit, name in enumerate(self._names) if bits >> bit & 1)

    def free(self):
        for pid in list(self._pids):
            self.exited(pid, -1)

    def forked(self, parent, child):
        self._call(Kind.FORKED, child, number=parent)

    def exited(self, pid, code):
        self._call(Kind.EXITED, pid, number=code)

    def exec(self, pid, program, inheriting=False):
        return self._judge(Kind.EXEC, pid, **self._program(program))

    def execed(self, pid, program):
        self._call(Kind.EXECED, pid, **self._program(program))

    def open(self, pid, file, reads, writes):
        return self._judge(Kind.OPEN, pid, file=self._file(file), access=reads | writes << 1)

    def opened(self, pid, file, reads, writes, created):
        access = reads | writes << 1
        self._call(Kind.OPENED, pid, file=self._file(file), access=access, variant=created)

    def touch(self, pid, file, unlink):
        return self._judge(Kind.TOUCH, pid, file=self._file(file), variant=unlink)

    def touched(self, pid, file, unlink):
        self._call(Kind.TOUCHED, pid, file=self._file(file), variant=unlink)

    def move(self, pid, file, to, link):
        return self._judge(Kind.MOVE, pid, file=self._file(file), to=self._file(to), variant=link)

    def moved(self, pid, file, to, link):
        self._call(Kind.MOVED, pid, file=self._file(file), to=self._file(to), variant=link)

    def moves_as_a_whole(self, pid, folder, to):
        file, to = Subject(path=self._span(folder)), Subject(path=self._span(to))
        return bool(self._call(Kind.WHOLE, pid, file=file, to=to).result)

    def connect(self, pid, to):
        return self._judge(Kind.CONNECT, pid, str(to), endpoint=self._endpoint(to))

    def connected(self, pid, to):
        return bool(self._call(Kind.CONNECTED, pid, endpoint=self._endpoint(to)).result)

    def write(self, pid, node, judged_with, path):
        labels = sum(1 << self._names.index(label) for label in judged_with)
        return self._judge(Kind.WRITE, pid, path, file=Subject(self._identity(node)), labels=labels)

    def use(self, pid, to, reads):
        socket = Endpoint(socket=self._identity(to.socket))
        return self._judge(Kind.USE, pid, str(to), endpoint=socket, access=1 if reads else 2)

    def used(self, pid, node, reads):
        self._call(Kind.USED, pid, file=Subject(self._identity(node)), access=1 if reads else 2)

    def mapped(self, pid, hold):
        access = hold.reads | hold.writes << 1
        self._call(Kind.MAPPED, pid, file=Subject(self._identity(hold.node)), access=access)
