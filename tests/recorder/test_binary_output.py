"""Output that is not text is kept as bytes, once, and leaves the store only when all does."""

import gzip
import random
import tracemalloc

import firsthand
from firsthand import text
from firsthand.audit import Fold
from firsthand.audit.story.output import spelt_out
from firsthand.ledger import Store
from firsthand.model.events.kernel import Exec, Output
from firsthand.model.events.model import Prompt
from firsthand.model.events.run import Start
from firsthand.snapshots import limits

PHOTO = random.Random(1).randbytes(300_000)


def _written(store, run, program):
    """The exact bytes that each of its processes wrote, as far as the run has them."""
    with Store(store).open(str(run)) as reader:
        written = {each.process: b"" for each in reader.events(["exec"]) if each.argv[0] == program}
        for each in reader.events(["output"]):
            if each.process in written:
                written[each.process] += text.to_bytes(spelt_out(each, reader.blobs).data)
    return list(written.values())


def test_it_is_whole_and_stored_once(user):
    (user.workspace / "photo").write_bytes(PHOTO)
    user.sh("for n in $(seq 20); do gzip -c photo > photo.gz; done")
    packed = (user.workspace / "photo.gz").read_bytes()
    assert gzip.decompress(packed) == PHOTO
    assert _written(user.store, "last", "gzip") == [packed] * 20
    last = firsthand.load("last", user.store).processes[-1]
    assert last.stdout_length == len(packed)
    assert text.to_bytes(last.stdout).startswith(packed[:5000])
    assert limits.size(user.store) < 5 * len(PHOTO)  # the file, its copy, the output and the events
    user.firsthand("gc")
    user.firsthand("verify", "last")


def test_text_around_it_and_in_older_encodings_stays_text(user):
    older = "привет, мир\n".encode("cp1251") * 500
    (user.workspace / "mixed").write_bytes(b"before\n\0" + PHOTO[:5000] + b"\0\n5 passed\n")
    (user.workspace / "older").write_bytes(older)
    user.sh("dd if=mixed bs=1M status=none > /dev/null; dd if=older bs=1M status=none > /dev/null")
    with Store(user.store).open("last") as reader:
        assert [(each.data, each.length) for each in reader.events(["output"])] == [
            ("before\n", 0),
            ("", 5002),
            ("\n5 passed\n", 0),
            (text.from_bytes(older), 0),
        ]


def test_a_bundle_has_it_only_if_nothing_is_withheld(user):
    content = b"\0" + PHOTO + b"\0"
    (user.workspace / "photo").write_bytes(content)
    user.sh("dd if=photo bs=1M status=none > /dev/null")
    for level in ("nothing", "secrets"):
        user.firsthand("export", "last", "--withhold", level, "-o", str(user.home / f"{level}.zip"))
        user.firsthand("verify", str(user.home / f"{level}.zip"))
    assert _written(user.store, user.home / "nothing.zip", "dd") == [content]
    shown = firsthand.load(user.home / "secrets.zip", user.store).processes[-1].stdout
    assert shown == "[293.0 KiB of binary data]"


def test_a_key_that_the_gateway_holds_is_taken_out_of_it(user):
    key = "made-up-5f3a9c1e7b2d4086a1c3"
    (user.workspace / "photo").write_bytes(PHOTO[:3000] + key.encode() + PHOTO[:3000])
    user.sh("cat photo > /dev/null", "--secret", "TOKEN=example.com", env={"TOKEN": key})
    with Store(user.store).open("last") as reader:
        [kept] = [
            reader.blobs.get(each.binary) for each in reader.events(["output"]) if each.binary
        ]
    assert PHOTO[1000:3000] in kept
    assert key.encode() not in kept


def test_the_story_of_a_run_with_no_model_holds_on_to_little_of_its_output():
    fold = Fold()
    fold.feed(
        [
            Start(
                run="r",
                command=["x"],
                workspace="/w",
                home="/h",
                isolation="none",
                sensor="supervisor",
            ),
            Exec(seq=1, process=1, exe="/x", argv=["x"]),
        ]
    )
    tracemalloc.start()
    fold.feed(Output(seq=n, process=1, fd=1, data=f"{n:050000}") for n in range(2, 1002))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 6_000_000
    fold.feed(
        [
            Prompt(
                seq=1002, process=1, turn=1, exchange=1, step=1, conversation="main", dialect="chat"
            )
        ]
    )
    assert fold.story.processes[1].stdout_length == 50_000_000
