"""The quick set holds the pure tests, and no other test gets to do anything."""

import sys

from support.user import REPOSITORY

TESTS = """
import os, socket, subprocess
import pytest
from support import namespaces
from support.user import need

def test_pure():
    assert 1 + 1 == 2

def test_broken_import():
    import firsthand.missing

def test_with_a_user(user):
    open("reached", "w")

@pytest.mark.parametrize("attempt", [
    lambda: subprocess.run(["touch", "reached"]),
    lambda: os.system("touch reached"),
    lambda: socket.socket().bind(("127.0.0.1", 0)),
    lambda: socket.getaddrinfo("localhost", 80),
    lambda: namespaces.own_network().__enter__(),
    lambda: need("git"),
])
def test_impure(attempt):
    try:
        attempt()
    except Exception:
        pass
    open("reached", "w")
"""


def test_only_pure_tests_run(user):
    conftest = (REPOSITORY / "tests/conftest.py").read_text()
    user.write({"conftest.py": conftest, "test_a.py": TESTS, "test_b.py": "import not_installed"})
    user.env["PYTHONPATH"] = str(REPOSITORY / "tests")
    said = user.outside("sh", "-c", '"$0" -m pytest --quick -q; true', sys.executable)
    assert "1 failed, 1 passed, 7 skipped, 1 deselected" in said
    assert "FAILED test_a.py::test_broken_import" in said
    assert not (user.workspace / "reached").exists()
