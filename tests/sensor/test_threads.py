"""Tasks that call at once are served by several threads, in order and with no race among those."""

import errno
import os
import time
from pathlib import Path

import pytest

from support import supervisors
from support.sensing import WAYS, Sensed
from support.user import need

PROGRAMS = Path(__file__).with_name("programs")
THREADS, TURNS = 6, 150

pytestmark = pytest.mark.skipif("notification" not in WAYS, reason="gVisor has no notifications")
needs_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")


@pytest.fixture
def run(tmp_path):
    need("bwrap")
    sensed = Sensed(tmp_path, way="notification")
    yield sensed
    sensed.close()


@pytest.fixture(scope="module")
def sanitized(built):
    options = [PROGRAMS / "sanitizer_options.c"]
    return supervisors.build(built / "sanitized", "-fsanitize=thread", "-g", with_also=options)


def crowd(run, program):
    """Checks the record, and returns the most threads that the supervisor had."""
    run.start(program("crowd"), THREADS, TURNS)
    most, tasks = 0, Path(f"/proc/{run.supervisor_pid}/task")
    while run.sandbox.sensor.channel.reader.is_alive():
        most = max(most, len(list(tasks.glob("*"))))
        time.sleep(0.05)
    run.finish()
    for who in range(THREADS):
        folder = f"{run.folder}/t{who}/"
        own = [each for each in run.events if getattr(each, "path", "").startswith(folder)]
        assert [(each.kind, each.path.removeprefix(folder), each.errno) for each in own] == [
            act
            for turn in range(TURNS)
            for act in (
                ("open", f"{turn}.new", 0),
                ("rename", f"{turn}.new", 0),
                ("open", f"{turn}.new", errno.ENOENT),
                *[("open", str(turn), 0)] * 8,
                ("unlink", str(turn), 0),
            )
        ]
    assert run.output(1) == run.stdout and run.stdout.count("\n") == THREADS * TURNS
    assert len(run.all("exec", argv=["true"], errno=0)) == THREADS * TURNS // 50
    return most


@needs_cores
def test_each_tasks_acts_are_recorded_whole_and_in_order(run, program):
    assert crowd(run, program) > 2


@needs_cores
@pytest.mark.parametrize("rules", ["", 'block read file "**/none"'])
def test_the_thread_sanitizer_finds_no_race(run, program, sanitized, rules, monkeypatch):
    supervisors.use(sanitized, monkeypatch)
    if rules:
        run.govern(rules, sources='source FIRST = file "**/t0/*"')
    assert crowd(run, program) > 2


def test_a_file_is_made_before_another_task_reads_it(run):
    run.python("""if True:
        import os, threading
        def read():
            for n in range(300):
                while True:
                    try: os.close(os.open(str(n), os.O_RDONLY)); break
                    except FileNotFoundError: pass
        readers = [threading.Thread(target=read) for _ in range(3)]
        for each in readers: each.start()
        for n in range(300): os.close(os.open(str(n), os.O_CREAT | os.O_WRONLY))
    """)
    made = set()
    for event in run.all("open"):
        if event.path.startswith(f"{run.folder}/"):
            assert event.created or bool(event.errno) != (event.path in made)
            made |= {event.path} if event.created else set()
    assert len(made) == 300


def leaks(run, program, act):
    for name in "AB":
        (run.folder / name).write_text(name.lower())
    run.govern(f'block {"read" if act == "read" else "write"} file "{run.path("B")}"')
    run.run(program("slow_race"), act)
    assert run.all("open", denied="the-rule") and run.all("open", path=run.path("A"), errno=0)
    return "b" in run.stdout or not (run.folder / "B").read_text()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("act", ["read", "truncate"])
def test_no_link_is_swapped_while_the_kernel_follows_it(run, program, act, way):
    run.way = way
    assert not leaks(run, program, act)


@needs_cores
def test_that_race_is_won_if_the_other_tasks_are_not_held(run, program, built, monkeypatch):
    others = {"without": ["supervisor/holds.c"], "with_also": [PROGRAMS / "no_holds.c"]}
    supervisors.use(supervisors.build(built / "unheld", **others), monkeypatch)
    assert leaks(run, program, "read")
