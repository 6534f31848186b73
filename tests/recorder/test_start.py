"""The command starts before what only its traffic, its analysis or its end need has been loaded."""

import sys

AT_RELEASE = """
import sys
from firsthand.__main__ import main
from firsthand.recorder.command import Command
release = Command.release
Command.release = lambda self: (print(*sys.modules, flush=True), release(self))
main()
"""
LATER = [
    "firsthand.audit.findings",
    "firsthand.history",
    "firsthand.export",
    "firsthand.policy.language",
]
LATER += ["asyncio", "ssl", "h11", "h2", "rich", "ruamel.yaml", "re2", "tree_sitter"]


def test_nothing_heavy_is_loaded_before_the_command_starts(user):
    loaded = user.outside(sys.executable, "-c", AT_RELEASE, "run", "--", "true").split()
    assert "firsthand.recorder.wiring" in loaded
    assert [name for name in LATER if name in loaded] == []
