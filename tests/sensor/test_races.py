"""A second thread can't make the record name one file while the kernel acts on another.

`auto` chooses between the supervisor and eBPF, so both must pass.
"""

import os
import platform
from contextlib import closing

import pytest

from firsthand.sensors.ebpf.sensor import UNWITNESSED
from support.guest import EVERYTHING, TAKES_MINUTES, Guest
from support.sensing import Sensed
from support.user import REPOSITORY

TURNS = 150
ROOT = [pytest.mark.root, pytest.mark.privileged]
HOWS = ("argument", "link", "folder", "cwd")


def exists(path):
    return os.path.lexists(path)


def is_gone(path):
    return not os.path.lexists(path)


# The folders that have a file for each turn at first; the event and the field that name the raced
# path; and what is true afterwards of the file that was really reached.
ACTS = {
    "read": ("AB", "open", "path", None),
    "create": ("", "open", "path", exists),
    "unlink": ("AB", "unlink", "path", is_gone),
    "mkdir": ("", "mkdir", "path", exists),
    "chmod": ("AB", "chmod", "path", lambda path: os.access(path, os.X_OK)),
    "truncate": ("AB", "truncate", "path", lambda path: not path.stat().st_size),
    "rename-from": ("AB", "rename", "path", is_gone),
    "rename-to": ("C", "rename", "to", exists),
    "link-from": ("AB", "link", "target", lambda path: path.stat().st_nlink == 2),
    "link-to": ("C", "link", "path", exists),
    "symlink-to": ("", "link", "path", exists),
}


@pytest.fixture(params=["notification", pytest.param("ebpf", marks=ROOT)])
def run(request, tmp_path):
    if request.param == "ebpf":
        request.getfixturevalue("ordinary")
    elif platform.machine() != "x86_64":
        pytest.skip("here the supervisor leaves every call to the kernel")
    with closing(Sensed(tmp_path, way=request.param)) as sensed:
        yield sensed


@pytest.fixture
def race(run, program):
    def go(act, how, filled=""):
        for folder in "ABC":
            (run.folder / folder).mkdir()
            for turn in range(TURNS * (folder in filled)):
                (run.folder / folder / str(turn)).write_text(folder)
        run.run(program("falsify"), act, how, TURNS)
        if UNWITNESSED in run.sandbox.sensor.caveats:
            pytest.skip("on this kernel `auto` does not take eBPF, and the run has a caveat")
        assert not run.all("gap") and not [each for each in run.events if each.unresolved]

    return go


def raced(run, kind, field, sides):
    """The record has just these files, in this order, and both sides have come up."""
    assert set(sides) == {"A", "B"}
    named = [getattr(event, field) for event in run.all(kind)]
    assert [path for path in named if os.path.basename(path).isdigit()] == [
        run.path(f"{side}/{turn}") for turn, side in enumerate(sides)
    ]


@pytest.mark.parametrize(
    ("act", "how"),
    [  # CI tries the supervisor, which is slow to race, in one way for each act
        pytest.param(act, how, marks=[pytest.mark.extended] * (how != HOWS[n % len(HOWS)]))
        for n, act in enumerate(ACTS)
        for how in HOWS
    ],
)
def test_the_record_names_the_file_that_was_reached(run, race, act, how):
    if act == "truncate" and (run.way != "ebpf" or how == "folder"):
        pytest.skip("it takes no descriptor, and the supervisor leaves it to the kernel")
    filled, kind, field, was_reached = ACTS[act]
    race(act, how, filled)
    sides = run.stdout
    if was_reached:
        each = ([s for s in "AB" if was_reached(run.folder / s / str(n))] for n in range(TURNS))
        sides = [side for (side,) in each]
    raced(run, kind, field, sides)


def test_an_open_is_not_hidden_by_replacing_its_descriptor(run, race):
    race("read", "descriptor", "B")
    opened = [event.path for event in run.all("open", flags=os.O_RDONLY)]
    assert opened[-TURNS:] == [run.path(f"B/{turn}") for turn in range(TURNS)]


def test_a_failed_open_names_what_was_asked_for(run, race):
    race("miss", "argument", "B")
    raced(run, "open", "path", run.stdout)


def test_a_links_text_is_the_one_that_it_has(run, race):
    race("symlink-from", "argument")
    texts = [os.readlink(run.path(f"C/{turn}")) for turn in range(TURNS)]
    assert [event.target for event in run.all("link")][2:] == texts
    assert {text[0] for text in texts} == {"A", "B"}


def test_a_connection_has_the_address_that_was_reached(run, race):
    race("connect", "argument")
    assert "".join(chr(event.port) for event in run.all("connect")) == run.stdout
    assert set(run.stdout) == {"A", "B"}


@pytest.mark.timeout(3000)
@pytest.mark.skipif(not EVERYTHING, reason=TAKES_MINUTES)
def test_another_kernel_passes_or_is_not_taken_by_auto(tmp_path):
    """With FIRSTHAND_TEST_KERNEL at a Linux 6.12, this tries fentry in place of the tracepoint."""
    with Guest(tmp_path, cores=2) as guest:
        done = guest.run(f"""
            cd {REPOSITORY}
            PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q -p pytest_timeout -p no:cacheprovider \\
              --timeout 900 --tb short -k ebpf -m 'not extended' {__file__}
        """)
    print(done.stdout)
