"""Builds the C programs into the package, with the compiler from the `ziglang` wheel, and copies
the shapes of secrets into it from Kingfisher's rule set.

A file NAME.bpf.c, in any folder under native/, becomes a BPF object inside the helper.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MACHINES = ("x86_64", "aarch64")
_RELAY = [f"relay/{name}.c" for name in ("channels", "doors", "guest", "link", "serve", "terminal")]
# What each is linked from, beside the C in its own folder.
PROGRAMS = {
    "doorway": [],
    "helper": ["core/base.c", "core/passing.c", "loader/*.c"],
    "machine": [*_RELAY, "core/base.c", "core/passing.c", "core/spec.c", "core/kernel.c"],
    "runc": ["core/base.c"],
    "sudo": ["core/base.c"],
    "relay": ["core/base.c", "core/passing.c"],
    "remask": [],
    "rescan": ["core/base.c", "core/sha256*.c"],
    "supervisor": ["core/*.c", "policy/*.c", "ebpf/*.c"],
}
# What the recorder loads, likewise. Each takes memcpy and its like from Python's own C library.
LIBRARIES = {"ledger": ["core/sha256_blocks.c"]}
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE=", "-O2", "-Wall", "-Wextra", "-Wmissing-prototypes"]
FLAGS += ["-Werror", "-s"]
LIBRARY_FLAGS = ["-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector"]
# -g makes the type information by which the running kernel fits an object to itself.
BPF_FLAGS = ["-target", "bpfel-freestanding", "-mcpu=v3", "-std=gnu11", "-O2", "-g", "-Wall"]
BPF_FLAGS += ["-Werror", "-fno-stack-protector", "-fdebug-compilation-dir=.", "-I.", "-c"]
COMPILER = [sys.executable, "-m", "ziglang", "cc"]
RULES = "firsthand/secrets/public_rules.json"
# Rules that go by a name before the value, or by a URL or command around it. secrets/ knows those
# for every name, and with them the search would take twenty times as long.
BY_CONTEXT = re.compile(
    r"\|=>\||\(\?:\.\|\[|\(\?s:\.|\\s\*(?:\[:=\]|\(\?:=)|\\bcurl|\?P<(?:uri|user)"
)


def build(native: Path, into: Path, machine: str) -> list[Path]:
    """Compiles every program for `machine`, and returns their paths."""
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as objects:
        for source in sorted(native.rglob("*.bpf.c")):
            build_bpf(native, source, Path(objects), machine)
        more = {"helper": [f"--embed-dir={objects}", "-Wno-c23-extensions"]}
        built = [
            link(native, name, shared, into / name, machine, ["-static", *more.get(name, ())])
            for name, shared in PROGRAMS.items()
        ]
    for name, shared in LIBRARIES.items():
        built.append(link(native, name, shared, into / f"{name}.so", machine, LIBRARY_FLAGS))
    return built


def link(
    native: Path, folder: str, shared: list[str], built: Path, machine: str, flags: list[str]
) -> Path:
    sources = [path for each in (f"{folder}/*.c", *shared) for path in native.glob(each)]
    names = sorted(source.relative_to(native) for source in sources)
    # A running program can't be overwritten, but it can be replaced.
    fresh = built.with_name(f".{os.getpid()}.{built.name}")
    compiler = [*COMPILER, "-target", f"{machine}-linux-musl", *FLAGS, *flags]
    subprocess.run([*compiler, "-I.", *names, "-o", fresh], cwd=native, check=True)
    return fresh.replace(built)


def build_bpf(native: Path, source: Path, into: Path, machine: str) -> None:
    built = into / source.with_suffix(".o").name
    words = [*BPF_FLAGS, f"-D__TARGET_{machine}", source.relative_to(native), "-o", built]
    subprocess.run([*COMPILER, *words], cwd=native, check=True)


def copy_rules(into: Path) -> Path:
    """Only the patterns are taken: the scanner itself needs seconds to load, and can go online."""
    import re2
    from kingfisher_sdk import Rules

    catalog, rules = Rules(cache=False), []
    for rule in (catalog.detail(each["id"]) for each in catalog.metadata()):
        pattern = rule["detection_regex"]
        name = re.sub(r"^\w+\.(?:secrets/)?|\.\d+$", "", rule["id"])
        if not rule["visible"] or rule["path"] or BY_CONTEXT.search(pattern):
            continue
        # These would mask all that stands around a key too. And RE2 has no flag x.
        if name == "private-key" or pattern.startswith((r"\{", "(?x)")):
            continue
        groups = re2.compile(pattern.encode("latin-1")).groups
        is_first = groups == 1 or re.match(r"(?:\(\?i\))?\\b\((?!\?)", pattern)
        rules.append([name, pattern, rule["betterleaks_secret_group"] or int(bool(is_first))])
    source = distribution("kingfisher-secret-scanner")
    notices = [source.read_text(f"licenses/{name}") for name in ("NOTICE", "LICENSE")]
    table = {"from": f"{source.name} {source.version}", "notices": notices, "rules": rules}
    into.parent.mkdir(parents=True, exist_ok=True)
    into.write_text(json.dumps(table, indent=1), encoding="utf-8")
    return into


class BuiltFiles(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        if version == "editable":
            copy_rules(root / "src" / RULES)
        else:
            build_data["force_include"][str(copy_rules(root / "build" / RULES))] = RULES
        machine = os.environ.get("FIRSTHAND_BUILD_MACHINE", platform.machine())
        if sys.platform != "linux" or machine not in MACHINES:
            return  # the commands that read runs need no native program
        if version == "editable":
            build(root / "native", root / "src" / "firsthand" / "native", machine)
            return
        for program in build(root / "native", root / "build" / machine, machine):
            build_data["force_include"][str(program)] = f"firsthand/native/{program.name}"
        build_data["pure_python"] = False
        # The programs are static, so they run with any C library.
        build_data["tag"] = f"py3-none-manylinux2014_{machine}.musllinux_1_1_{machine}"
