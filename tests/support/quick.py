"""`pytest --quick`: the tests that need nothing but Python. No list names them.

A test is deselected if it asks for one of FIXTURES, itself or through another fixture, or has one
of MARKERS. Every other test starts, with no namespace around it. Python's audit hook stops it just
before it would start a program, use a network or make a namespace, and it counts as skipped; so
does one that imports a package which the quick environment lacks. `-rs` lists them with reasons.
"""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

FIXTURES = {"user", "resolve"}
MARKERS = {"agent", "extended", "privileged", "root", "slow"}

NEEDS = "tests.needs"  # sys.audit(NEEDS, what) says that a test needs an installed program
_EVENTS = {
    "starts a program": "subprocess.Popen os.exec os.fork os.forkpty os.posix_spawn os.system",
    "uses a network": "socket.bind socket.connect socket.sendto socket.sendmsg socket.getaddrinfo "
    "socket.gethostbyaddr socket.gethostbyname socket.getnameinfo",
    "needs an installed program": NEEDS,
}
_REASONS = {event: reason for reason, events in _EVENTS.items() for event in events.split()}
_C_FUNCTIONS = {"connect", "fork", "mount", "prctl", "setns", "syscall", "unshare"}
_OURS = {"firsthand", *(path.stem for path in Path(__file__).parents[1].iterdir())}


class Quick:
    def __init__(self):
        self._is_guarding = False  # pytest itself starts its workers
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        if not self._is_guarding:
            return
        if event in _REASONS:
            _leave_out(_REASONS[event])
        if event == "ctypes.dlsym" and arguments[1] in _C_FUNCTIONS:
            _leave_out(f"calls {arguments[1]}")

    @contextmanager
    def _guarded(self):
        self._is_guarding = True
        try:
            yield
        except ModuleNotFoundError as error:
            if not _is_optional(error):
                raise
            _leave_out(f"imports {error.name}")
        finally:
            self._is_guarding = False

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        with self._guarded():
            report = yield
        cause = report.failed and report.call.excinfo.value.__cause__
        if _is_optional(cause):
            report.outcome = "skipped"
            report.longrepr = str(collector.path), 1, f"not quick: imports {cause.name}"
        return report

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if not _may_be_quick(item)])
        items[:] = filter(_may_be_quick, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self):
        with self._guarded():
            return (yield)

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


def _may_be_quick(item):
    markers = {marker.name for marker in item.iter_markers()}
    return not (FIXTURES.intersection(item.fixturenames) or MARKERS & markers)


def _is_optional(error):
    return isinstance(error, ModuleNotFoundError) and error.name.partition(".")[0] not in _OURS


def _leave_out(reason):
    """What this raises is no Exception, so the code under test doesn't catch it."""
    pytest.skip(f"not quick: {reason}", allow_module_level=True)
