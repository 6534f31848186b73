"""The native policy evaluator, built as a library, behind the reference evaluator's own calls."""

import ctypes as c
import subprocess

from firsthand.policy.reference import Ruling
from firsthand.policy.syntax import EFFECTS
from firsthand.text import from_bytes, to_bytes
from support.user import REPOSITORY, need

PARTS = ("whole", "name", "address", "none")


def record(**fields):
    return type("Record", (c.Structure,), {"_fields_": list(fields.items())})


Identity = record(device=c.c_uint64, inode=c.c_uint64)
Hold = record(id=Identity, access=c.c_uint8, pipe=c.c_bool)
Holds = c.CFUNCTYPE(c.c_size_t, c.c_void_p, c.c_int, c.POINTER(c.POINTER(Hold)))
BytesRead = c.CFUNCTYPE(c.c_int64, c.c_void_p, c.c_int)
Labelled = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_uint64)
World = record(context=c.c_void_p, holds=Holds, bytes_read=BytesRead, labelled=Labelled)
File = record(path=c.c_char_p, asked=c.c_char_p, id=Identity, folder=c.c_bool)
Program = record(
    names=c.c_char_p * 16,
    count=c.c_size_t,
    proven=c.c_size_t,
    files=Identity * 2,
    arguments=c.c_char_p,
    size=c.c_size_t,
    added=c.c_size_t,
)
Endpoint = record(
    name=c.c_char * 256,
    address=c.c_uint8 * 16,
    port=c.c_uint16,
    part=c.c_uint8,
    admitted=c.c_bool,
    socket=Identity,
    to=Identity,
    source=Identity,
)
Verdict = record(
    effect=c.c_int,
    clause=c.c_uint32,
    question=c.c_uint64,
    rule=c.c_char_p,
    operation=c.c_char_p,
    target=c.c_char_p,
)


def build(folder):
    """Undefined behaviour ends the test."""
    acts = [f"{kind}_acts" for kind in ("program", "file", "endpoint")]
    sources = [
        REPOSITORY / "native" / "policy" / f"{name}.c"
        for name in ("tables", "state", "flow", "judge", "acts", "evaluator", *acts)
    ]
    flags = [
        "-O1",
        "-shared",
        "-fPIC",
        "-fsanitize=undefined",
        "-fsanitize-undefined-trap-on-error",
    ]
    subprocess.run([need("gcc"), *flags, *sources, "-o", folder / "evaluator.so"], check=True)
    library = c.CDLL(str(folder / "evaluator.so"))
    library.evaluator_new.restype = c.c_void_p
    library.evaluator_labels.restype = c.c_uint64
    library.evaluator_connected.restype = c.c_bool
    for name in ("exec", "inherit", "open", "touch", "move", "connect"):
        getattr(library, f"evaluator_{name}").restype = Verdict
    return library


def identity(node):
    """Nodes are numbers above zero here."""
    return Identity(1, node) if node else Identity()


def convert(value):
    match type(value).__name__:
        case "File":
            asked = to_bytes(value.asked) or None
            return c.pointer(File(to_bytes(value.path), asked, identity(value.node), value.folder))
        case "Program":
            words = b"".join(to_bytes(word) + b"\0" for word in value.arguments)
            names, files = tuple(map(to_bytes, value.names)), tuple(map(identity, value.nodes))
            return c.pointer(Program(names, len(names), value.proven, files, words, len(words), 0))
        case "Endpoint":
            head = value.name.encode(), tuple(value.address.to_bytes(16)), value.port
            nodes = map(identity, (value.socket, value.sink, value.source))
            return c.pointer(Endpoint(*head, PARTS.index(value.part), value.admitted, *nodes))
    return value


class Native:
    def __init__(self, library, tables, world):
        self._library, self._names = library, tables.labels
        self.told = {}  # the last that it said of each process's labels

        def holds(context, pid, out):
            held = [
                Hold(identity(hold.node), hold.reads | hold.writes << 1, hold.pipe)
                for hold in world.holds(pid)
            ]
            self._held = out[0] = c.cast((Hold * len(held))(*held), c.POINTER(Hold))
            return len(held)

        self._world = World(
            None,
            Holds(holds),
            BytesRead(lambda context, pid: world.bytes_read(pid)),
            Labelled(lambda context, pid, bits: self.told.update({pid: self._named(bits)})),
        )
        size, salt = c.c_size_t(len(tables.data)), c.c_uint64(1)
        self.handle = c.c_void_p(
            library.evaluator_new(tables.data, size, c.byref(self._world), salt)
        )

    def _named(self, bits):
        return frozenset(name for bit, name in enumerate(self._names) if bits >> bit & 1)

    def __getattr__(self, name):
        def call(*arguments):
            function = getattr(self._library, f"evaluator_{name}")
            result = function(self.handle, *map(convert, arguments))
            if not isinstance(result, Verdict):
                return result if name in ("labels", "connected") else None
            self.question = result.question
            words = (result.rule, result.operation, result.target) if result.effect else ()
            if words:
                return Ruling(EFFECTS[result.effect - 1], result.clause, *map(from_bytes, words))
            return None

        return call

    def labels_of(self, pid):
        return self._named(self.labels(pid))

    def exec(self, pid, program, inheriting=False):
        return self.__getattr__("inherit" if inheriting else "exec")(pid, program)

    def open(self, pid, file, reads, writes):
        return self.__getattr__("open")(pid, file, reads | writes << 1)

    def opened(self, pid, file, reads, writes, created):
        return self.__getattr__("opened")(pid, file, reads | writes << 1, created)
