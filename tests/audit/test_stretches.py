"""Taking a stretch of reads as one changes nothing of what the analysis knows."""

import os
import random

import pytest
import recorded

from firsthand import api
from firsthand.audit.facts.base import Collector
from firsthand.audit.findings import Lookout
from firsthand.audit.story import acts
from firsthand.model.events import kernel, reads
from support.made import HOME, Made

FOLDERS = ["", "src/", "node_modules/a/", ".venv/lib/site-packages/pytest/", ".git/", "/usr/lib/"]
FOLDERS += [f"{HOME}/", f"{HOME}/.ssh/", "/proc/", "/newroot/", "src/__pycache__/"]
FOLDERS += [".venv/lib/site-packages/pytest/__pycache__/"]
NAMES = [".env", "id_rsa", "a.csv", "__main__.py", "a.py", "a.cpython-311.pyc", *"bcdefg"]
PROGRAMS = [["rg", "x"], ["cat"], ["python3", "-m", "pytest"], ["sed", "-i"], ["node", "s.js"]]
PRINTED = ["3 passed\n", "x", '{"protocolVersion": 1, "serverInfo": {}}\n']


def any_run(seed):
    pick, made = random.Random(seed), Made()
    running, call = [1], None

    def path():
        return pick.choice(FOLDERS) + pick.choice(NAMES)

    for _ in range(25):
        match pick.randrange(6):
            case 0:
                made.result(call) if call else None
                made.prompt("go")
                call = made.call("Bash", command=(line := f"work {pick.random()}"))
                running.append(made.shell(line))
            case 1 | 2:
                running.append(made.exec(pick.choice(running), *pick.choice(PROGRAMS)))
            case 3:
                made.open(pick.choice(running), path(), "write", created=pick.random() < 0.5)
        some = pick.sample(running, min(len(running), 2))
        for _ in range(pick.randrange(40)):
            process, flags = pick.choice(some), pick.choice([0, 0, 0, os.O_DIRECTORY])
            event = made.open(process, path(), errno=pick.choice([0, 0, 0, 2]), flags=flags)
            if pick.random() < 0.02:
                event.time_ns -= 10**8  # as from a sensor that is behind the gateway
            if pick.random() < 0.1:
                made.act(kernel.Output, process, fd=pick.choice([1, 2]), data=pick.choice(PRINTED))
    return made.events


def known(events, blobs, step):
    lookout = Lookout(blobs, bytes(32))
    for at in range(0, len(events), step):
        lookout.feed(events[at : at + step])
    lookout.news(last=True)
    held = {
        (kind, name): value
        for kind in Collector.__subclasses__()
        if {kernel.Open, kernel.Output} & set(kind.SEES)
        for name, value in vars(lookout.case.collected(kind)).items()
        if isinstance(value, dict | list | set | int)
    }
    return lookout.story, lookout.findings, held


def both_ways(events, blobs, monkeypatch):
    assert reads.Reads in map(type, reads.gathered(events))
    together = known(events, blobs, len(events))
    monkeypatch.setattr(reads, "FEWEST", reads.MOST + 1)
    return together, known(events, blobs, len(events))


@pytest.mark.parametrize("seed", range(40))
def test_in_any_run(seed, store, monkeypatch):
    monkeypatch.setattr(acts, "MAX_LISTED", 6)
    together, singly = both_ways(any_run(seed), store.blobs, monkeypatch)
    assert together == singly


@pytest.mark.parametrize("name", recorded.SCENARIOS)
def test_in_a_real_agents_run(name, store, monkeypatch):
    reader = api.load(recorded.path(name), store.path)._audit.reader
    together, singly = both_ways(list(reader.events()), reader.blobs, monkeypatch)
    assert together == singly


def test_a_stretch_gives_back_the_events_that_it_was_made_of():
    events = any_run(0)
    assert list(reads.expanded(reads.gathered(events), lambda each: each.opens)) == events
