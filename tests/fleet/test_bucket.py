"""`push`, `pull` and `sql --remote`, through the installed command, against a real SeaweedFS."""

import base64
import io
import json
import random
import zipfile
from pathlib import Path

import duckdb
import msgspec
import pytest
import zstandard

from firsthand.fleet import manifest
from firsthand.fleet.bucket import Bucket
from firsthand.fleet.manifest import Piece
from firsthand.ledger import Store
from support import namespaces
from support.made import Made
from support.s3 import BUCKET, Relay, Seaweed
from support.user import User

SECRET = "sk_live_0a1b2c3d4e5f6a7b8c9d0e1f"


@pytest.fixture(scope="module", autouse=True)
def own_network():
    """One for all these tests, since the server takes seconds to start."""
    with namespaces.own_network():
        yield


@pytest.fixture(scope="module")
def seaweed(own_network, tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("weed"))
    server.start()
    yield server
    server.kill()


class Fleet:
    """Ann records and pushes. Bob, on another machine, has her public key."""

    def __init__(self, folder, server):
        self.server, self.relay = server, Relay()
        self.prefix = f"{folder.name}/a team"
        self.url = f"s3://{BUCKET}/{self.prefix}"
        self.ann, self.bob = User(folder / "ann"), User(folder / "bob")
        for user in (self.ann, self.bob):
            user.env |= self.relay.env
        self.key = Store(self.ann.store).signing_key()
        self.bob.write({"ann.pub": f"{self.key.public}\n"})

    def push(self, *args, **options):
        return self.ann.firsthand("push", self.url, *args, **options)

    def pull(self, *args, **options):
        return self.bob.firsthand("pull", self.url, "--key", "ann.pub", *args, **options)

    def sql(self, query, *trust, status=0):
        flags = ["--remote", self.url, "--json", *(trust or ("--key", "ann.pub"))]
        done = self.bob.firsthand("sql", *flags, query, status=status)
        return [list(json.loads(line).values()) for line in done.stdout.splitlines()], done.stderr

    def sizes(self, folder=""):
        found = self.server.sizes(f"{self.prefix}/{folder}")
        return {key.removeprefix(f"{self.prefix}/"): size for key, size in found.items()}

    def get(self, name):
        return self.server.get(f"{self.prefix}/{name}")

    def put(self, name, data):
        self.server.put(f"{self.prefix}/{name}", data)

    def asked(self, method):
        return [key.split("/", 2)[2].replace("%3D", "=") for key in self.relay.take(method)]

    def manifest(self, run):
        """Read as docs/reference/tables.md tells."""
        return json.loads(base64.b64decode(json.loads(self.get(f"runs/{run}.json"))["payload"]))

    def pieces(self, run):
        listing = self.get(f"content/{self.manifest(run)['pieces']['sha256']}")
        return [f"content/{line.split()[0]}" for line in listing.decode().splitlines()]

    def sign(self, run, key=None, **changes):
        """Puts a manifest in that is changed, but signed."""
        changed = msgspec.convert(self.manifest(run) | changes, manifest.Manifest)
        self.put(f"runs/{changed.run}.json", changed.sign(key or self.key))

    def add(self, data):
        self.put(Piece.of(data).name, data)
        return msgspec.to_builtins(Piece.of(data))


@pytest.fixture
def fleet(tmp_path, seaweed):
    fleet = Fleet(tmp_path, seaweed)
    yield fleet
    fleet.relay.close()
    for process in (*fleet.ann.started, *fleet.bob.started):
        process.kill()


def noise(size, seed):
    return random.Random(seed).randbytes(size)


def record(user, script):
    user.sh(script)
    return Store(user.store).find("last")


def test_a_run_arrives_whole_without_its_secrets_and_no_content_goes_twice(fleet):
    ann, bob = fleet.ann, fleet.bob
    files = {f"src/{n}.bin": noise(3000, n) for n in range(40)}
    ann.write(files | {".env": f"STRIPE_KEY={SECRET}\n"})
    ann.write({"unread.bin": noise(3000, 40)})
    work = f"cat .env; /bin/echo {SECRET} > copy.txt; echo one > new.txt; rev .env"
    work += "; head -qc1 src/* >/dev/null"
    first = record(ann, work)
    assert f"pushed {first}" in fleet.push().stdout
    sent = fleet.asked("PUT")
    assert sorted(sent) == sorted(fleet.sizes())
    assert sent[-1] == f"runs/{first}.json"

    # The pieces, end to end, are the very file that `export` writes.
    whole = b"".join(map(fleet.get, fleet.pieces(first)))
    ann.firsthand("export", first, "-o", ann.home / "run.bundle")
    assert whole == (ann.home / "run.bundle").read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as bundle:
        frames = zstandard.ZstdDecompressor().stream_reader(bundle.read("blobs.zst"), 1 << 20, True)
        clear = b"".join(map(bundle.read, bundle.namelist())) + frames.read()
    for name in fleet.sizes("tables/"):
        (bob.home / "table").write_bytes(fleet.get(name))
        clear += repr(duckdb.read_parquet(str(bob.home / "table")).fetchall()).encode()
    assert files["src/7.bin"] in clear and noise(3000, 40) not in clear
    assert b"['/bin/echo', '[redacted STRIPE_KEY" in clear
    assert SECRET.encode() not in clear and SECRET[::-1].encode() not in clear

    assert "sent 0 B" in fleet.push(first).stdout
    assert not fleet.asked("PUT")

    # Another machine has other salts and keys, and still sends none of the same files.
    before = fleet.sizes()
    bob.write(files)
    record(bob, "head -qc1 src/* >/dev/null")
    bob.firsthand("push", fleet.url)
    assert not before.keys() & set(fleet.asked("PUT"))
    assert sum(fleet.sizes().values()) - sum(before.values()) < 40 * 3000 / 2

    second = record(ann, "echo two > new.txt")
    assert fleet.push("--all").stdout.startswith(f"1 run to push, 1 there already\npushed {second}")
    assert not before.keys() & set(fleet.asked("PUT"))

    assert "Verified." in fleet.pull(first[:6], second).stdout
    fetched = fleet.asked("GET")
    assert len(fetched) == len(set(fetched))
    assert Store(bob.store).pulled_path(first).read_bytes() == whole
    bob.firsthand("verify", first[:6], "--key", "ann.pub")
    assert "+two" in bob.firsthand("diff", second).stdout
    pulled = {run["id"] for run in bob.json("list") if run["pulled"]}
    assert pulled == {first, second}
    asked = "SELECT DISTINCT run FROM events WHERE kind = 'open' AND path LIKE '%/.env'"
    assert bob.json("sql", asked) == [{"run": first}]
    bob.firsthand("rm", first)
    assert Store(bob.store).pulled_ids() == [second]


@pytest.mark.extended
def test_a_push_goes_on_after_the_server_or_itself_is_killed_and_so_does_a_pull(fleet):
    ann, relay = fleet.ann, fleet.relay
    files = {f"{n}.bin": noise(20_000, n) for n in range(100)} | {"large": noise(9 << 20, -1)}
    ann.write(files)
    run = record(ann, "head -qc1 * >/dev/null")

    push = ("push", fleet.url, "--withhold", "nothing")  # which spares searching the noise

    # At most 16 requests are under way, so when the 40th begins, some are over and some are not.
    def kill_midway(user, *command):
        relay.take("PUT")
        process = user.start(*command)
        relay.limit, relay.cut = 40, process.kill
        assert process.wait() == -9

    relay.limit, relay.cut = 40, fleet.server.kill
    failed = ann.firsthand(*push, status=1, env={"AWS_MAX_ATTEMPTS": "1"})
    fleet.server.start()
    assert "goes on from where it stopped" in failed.stderr
    arrived = fleet.sizes()
    assert arrived and not fleet.sizes("runs/")

    kill_midway(ann, *push)
    assert not arrived.keys() & set(fleet.asked("PUT"))
    arrived, earlier = fleet.sizes(), arrived
    assert len(arrived) > len(earlier) and not fleet.sizes("runs/")
    ann.firsthand(*push)
    assert not arrived.keys() & set(fleet.asked("PUT"))

    kill_midway(fleet.bob, "pull", fleet.url, run, "--key", "ann.pub")
    assert not Store(fleet.bob.store).pulled_ids()
    part = (fleet.bob.store / "pulled" / run / "part").read_bytes()
    came = {name for name in fleet.pieces(run) if fleet.get(name) in part}
    assert len(came) > 10
    relay.take("GET")
    fleet.pull(run)
    assert not came & set(fleet.asked("GET"))
    with Store(fleet.bob.store).open(run) as reader:
        held = {reader.blobs.get(id) for id in reader.blobs.index}
    assert held >= set(files.values())


def test_a_hostile_bucket_gets_nothing_into_the_store_or_an_answer(fleet):
    ann, bob = fleet.ann, fleet.bob
    names = "good changed missing long forged swapped foreign bomb table rows garbage"
    runs = {name: Made(name=name).store(ann) for name in names.split()}
    fleet.push("--all")
    stranger = Store(bob.home / "stranger").signing_key()
    good = fleet.manifest(runs["good"])

    def table(run, data):
        fleet.put(f"tables/events/day={good['day']}/{run}.parquet", data)
        return {"tables": good["tables"] | {"events": msgspec.to_builtins(Piece.of(data))}}

    name = fleet.pieces(runs["changed"])[0]
    fleet.put(name, fleet.get(name)[::-1])
    fleet.server.delete(f"{fleet.prefix}/{fleet.pieces(runs['missing'])[0]}")
    name = fleet.pieces(runs["long"])[0]
    fleet.put(name, fleet.get(name) + bytes(1 << 20))
    envelope = json.loads(fleet.get(f"runs/{runs['forged']}.json"))
    envelope["payload"] = base64.b64encode(json.dumps(good).encode()).decode()
    fleet.put(f"runs/{runs['forged']}.json", json.dumps(envelope).encode())
    fleet.sign(runs["foreign"], stranger)
    fleet.put("runs/aaaaaaaaaaaa.json", fleet.get(f"runs/{runs['good']}.json"))
    fleet.put("runs/bbbbbbbbbbbb.json", b"[" * 50_000)
    for odd in ("last.json", "..json", "x/cccccccccccc.json", "\x1b[2J.json"):
        fleet.put(f"runs/{odd}", fleet.get(f"runs/{runs['good']}.json"))
    table(runs["table"], b"PAR1")
    # These four are signed by a trusted key, as with --any-key they could be.
    fleet.sign(runs["swapped"], pieces=good["pieces"])
    fleet.sign(runs["bomb"], pieces=fleet.add(b"%s 8388608\n" % (b"0" * 64) * 9000))
    rows = fleet.get(f"tables/events/day={good['day']}/{runs['good']}.parquet")
    fleet.sign(runs["rows"], **table(runs["rows"], rows))
    fleet.sign(runs["garbage"], **table(runs["garbage"], rows[:4] + noise(300, 1) + rows[304:]))

    def told(said):
        lines = [line.split(": ", 3) for line in said.split("\n") if line.startswith("firsthand")]
        lines = [parts for parts in lines if len(parts) == 4]  # a slow machine tells its progress
        by_id = {id: name for name, id in runs.items()}
        return {by_id.get(id, id): cause for _, _, ids, cause in lines for id in ids.split(", ")}

    both = {
        "forged": "the signature on its manifest is wrong",
        "foreign": "a key that you don't trust",
        "aaaaaaaaaaaa": "that of another run",
        "bbbbbbbbbbbb": "malformed",
    }
    by_pull = both | dict.fromkeys(("changed", "missing", "long"), "not what was pushed")
    by_pull |= {"swapped": "that of another run", "bomb": "over the limit"}
    by_sql = both | {"table": "not what was pushed", "rows": "of another run", "garbage": "read"}
    refused = told(fleet.pull("--all", status=1).stderr)
    answer, said = fleet.sql("SELECT DISTINCT run FROM events", status=3)
    for causes, wanted in ((refused, by_pull), (told(said), by_sql)):
        assert causes.keys() == wanted.keys()
        assert all(wanted[name] in cause for name, cause in causes.items()), causes
    kept = {id for name, id in runs.items() if name not in by_pull}
    assert {path.name for path in (bob.store / "pulled").iterdir()} == kept | {"lock"}
    assert {run for (run,) in answer} == {id for name, id in runs.items() if name not in by_sql}

    # A pulled run takes no name, and is never `last`.
    assert "never `last`" in bob.firsthand("show", status=1).stderr
    assert Store(bob.store).find("good") is None

    # The remedy that was given mends it.
    fleet.push(runs["missing"])
    fleet.pull(runs["missing"])


def test_only_trusted_keys_are_taken_unless_any_is_asked_for(fleet):
    run = Made().store(fleet.ann)
    fleet.push(run)
    refused = fleet.bob.firsthand("pull", fleet.url, run, status=1).stderr
    assert str(fleet.key.public) in refused
    assert fleet.asked("GET")[-1] == f"runs/{run}.json"
    said = fleet.bob.firsthand("pull", fleet.url, run, "--any-key").stdout
    assert "Anyone could have signed it" in said
    assert "pulled before" in fleet.bob.firsthand("pull", fleet.url, run, status=1).stderr
    assert fleet.pull("--all").stdout == "1 run here already\n"

    # To push another's run is not to vouch for it.
    fleet.bob.firsthand("push", f"{fleet.url}/on", run)
    said = fleet.bob.firsthand("sql", "--remote", f"{fleet.url}/on", "FROM runs", status=3).stderr
    assert f"you don't trust: {fleet.key.public}" in said


def test_remote_tables_are_fetched_once_and_follow_the_bucket(fleet):
    made = Made()
    made.exec(1, "curl", "private-argument")
    run, other, cut = made.store(fleet.ann), Made().store(fleet.ann), Made().store(fleet.ann, False)
    said = fleet.push(run, other, cut, "--withhold", "contents", status=1).stderr
    assert f"not pushed: {cut}: it was interrupted" in said
    assert "before, with --withhold contents" in fleet.push(run, status=1).stderr
    assert f"tables/events/day=2023-11-14/{run}.parquet" in fleet.sizes()

    fleet.relay.take("GET")
    asked = "SELECT run, argv FROM events WHERE exe = '/usr/bin/curl'"
    assert fleet.sql(asked)[0] == [[run, None]]
    assert {name.partition("/day")[0] for name in fleet.asked("GET") if "=" in name} == {
        "tables/events"
    }
    fleet.server.delete(f"{fleet.prefix}/runs/{run}.json")
    assert fleet.sql("SELECT DISTINCT run FROM events")[0] == [[other]]
    assert not fleet.asked("GET")
    assert not list(fleet.bob.store.glob(f"remote/*/{run}*"))


def test_what_is_there_is_found_across_pages_of_the_listing(fleet, monkeypatch):
    for name, value in (fleet.relay.env | {"HOME": str(fleet.ann.home)}).items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    names = [Piece.of(b"%d" % n).sha256 for n in range(150)]
    for name in names[:100]:
        fleet.put(f"content/{name}", b"x")
    bucket = Bucket(fleet.url)
    listing = bucket._client.list_objects_v2
    for page, by_name in ((40, False), (7, True)):
        paged = lambda page=page, **asked: listing(**asked, MaxKeys=page)  # noqa: E731
        monkeypatch.setattr(bucket._client, "list_objects_v2", paged)
        assert [entry.name for entry in bucket.listing("content")] == sorted(names[:100])
        assert bucket.sizes("content", set(names)) == dict.fromkeys(names[:100], 1)
        assert (len(fleet.asked("HEAD")) > 100) == by_name


@pytest.mark.parametrize(
    ("url", "env", "words"),
    [
        ("evidence/agents", {}, "Write s3://BUCKET"),
        ("s3://absent", {}, "make the bucket"),
        (f"s3://{BUCKET}", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "Check your keys"),
        (f"s3://{BUCKET}", {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "Check AWS_ENDPOINT_URL"),
        (f"s3://{BUCKET}", {"PYTHONPATH": "."}, "Install firsthand[fleet]"),
    ],
)
def test_a_mistake_is_told_with_its_remedy(fleet, url, env, words):
    Path(fleet.bob.workspace, "botocore.py").write_text("raise ImportError")
    said = fleet.bob.firsthand("pull", url, "--all", env=env, status=1).stderr
    assert words in said and "Traceback" not in said
