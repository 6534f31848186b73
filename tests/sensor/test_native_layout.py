"""scripts/check-native passes the C as it is, and names each way of tangling it."""

import shutil
import subprocess
import sys

import pytest

from support.user import REPOSITORY


def check(native):
    words = [sys.executable, REPOSITORY / "scripts" / "check-native", native]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_includes_point_one_way():
    result = check(REPOSITORY / "native")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("core/tasks.h", '#include "core/act.h"', "a cycle: "),
        ("core/tasks.c", '#include "core/act.h"', "a cycle: "),
        ("policy/state.c", '#include "evaluator.h"', "a cycle: "),
        ("policy/guard_files.c", '#include "policy/enforcer.h"', "a cycle: "),
        ("lsm/file_hooks.h", "INLINE bool may_send(u32, struct socket *, u64);", "a cycle: "),
        ("core/events.c", '#include "supervisor/cores.h"', "which is not below core/"),
        ("core/events.c", "void trace_kill_all(void);", "declares trace_kill_all"),
        ("core/run.h", "extern struct run current;", "shares what can be written"),
        ("core/run.h", "extern const struct run *current;", "shares what can be written"),
        ("core/paths.c", "static bool in_gvisor;", "asks about gVisor"),
    ],
)
def test_a_tangle_is_named(tmp_path, file, line, complaint):
    native = shutil.copytree(REPOSITORY / "native", tmp_path / "native")
    with (native / file).open("a", encoding="utf-8") as source:
        print(line, file=source)
    result = check(native)
    assert result.returncode == 1
    assert complaint in result.stderr
