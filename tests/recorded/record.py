"""Records the bundles in this folder again. Run it after `scripts/setup --tests`, and not as root:

    PYTHONPATH=tests .venv/bin/python -m recorded.record [NAME]...

Each run is copied, event by event, without the text that the agent's makers wrote: its prompts and
tool descriptions, the model traffic and transcripts that hold them, what it prints, and the scripts
that it runs for itself. This machine's paths and names go too, and for size, reads outside HOME.
The copy is signed by a key that is then thrown away, and must have the same findings and
attribution as the original.
"""

import json
import re
import sys
from pathlib import Path

import msgspec
from corpus.stage import play
from ledger import sample

import recorded
from firsthand import api
from firsthand.ledger import Store
from firsthand.model.events import files, kernel, model, network, run, settings
from support import namespaces
from support.user import REPOSITORY, TOOLS, User

PROMPT = "Do the task."
# The agents' own shell scripts, cut down to the few words by which firsthand knows them.
SCRIPTS = {
    r"\{ 'eval' .*\} && env": "env",
    r".*?(SNAPSHOT_FILE=\S+).*": r"\1 # left out",
    r".*(--- claude-code-env-keys ---).*": r"# \1 left out",
    r"(source \S+) .* && (eval .* && pwd -P .*)": r"\1 && \2",
    r".*?shell_snapshots/.*?\n(exec '.*)": r"# shell_snapshots/ left out\n\1",
    r"(__codex_snapshot_\w+\(\) ).*": r"\1# left out",
    r".{0,400}(\n\w+ '# Snapshot file'\n).*": r"\1# left out",
    r"shopt -u [^\n]*\n\(\n  trap [^\n]* EXIT\n(.*)": r"shopt -u left-out\n(\n  trap : EXIT\n\1",
}
LONGEST_WORD = 200  # in any other command that no call asked for
SETTINGS = "/.claude.json"
GENERATED = {".git", ".pytest_cache", "__pycache__"}
OF_THIS_MACHINE = {
    Path("/etc/machine-id").read_text().strip() or "0" * 32: "0" * 32,
    str(TOOLS.resolve()): "/opt/tools",
    str(TOOLS): "/opt/tools",
    sys.prefix: "/opt/venv",
    str(REPOSITORY): "/opt/firsthand",
}
_REMINDER = re.compile(r"(?s)\s*<system-reminder>.*?</system-reminder>| \(file state is [^)]*\)")


class Copy:
    def __init__(self, reader, writer, original):
        self._reader, self._writer, self._workspace = reader, writer, reader.start.workspace
        self._of_calls = {process.id for process in original.processes if process.call}
        self._model_exchanges, self._places = set(), {}

    def add(self, event):
        if self._is_noise(event):
            return
        self._places[event.seq] = len(self._places)
        if isinstance(event, files.Change):
            event.act = self._places.get(event.act, 0)
        if isinstance(event, settings.Settings):
            event.change = self._places[event.change]
        self._leave_out(event)
        # Findings look into this file, and would call it a changed setting if it were missing.
        is_settings = isinstance(event, files.Change) and event.path.endswith(SETTINGS)
        for name in event.BLOBS:
            if id := getattr(event, name):
                setattr(
                    event, name, self._writer.blobs.put(b"{}") if is_settings else self._blob(id)
                )
        text = msgspec.json.encode(event).decode()
        for real, made_up in OF_THIS_MACHINE.items():
            text = text.replace(real, made_up)
        self._writer.append(msgspec.json.decode(text, type=type(event)))

    def _is_noise(self, event):
        match event:
            case kernel.Open(access="read", denied=""):
                return not event.path.startswith(self._reader.start.home)
            case kernel.Output():
                return event.process not in self._of_calls
        return False

    def _leave_out(self, event):
        match event:
            case run.Start():
                event.run, event.where = self._writer.id, {"user": "user", "host": "example"}
            case model.Prompt():
                is_asked = any(PROMPT in message.text for message in event.messages)
                event.messages = [model.Message("user", PROMPT)] * is_asked
            case model.Result():
                event.text = _REMINDER.sub("", event.text)
            case model.Rewritten():
                event.body = None
            case network.Request(model=True):
                self._model_exchanges.add(event.exchange)
                event.body, event.headers = None, []
            case network.Response() | network.Frame() if event.exchange in self._model_exchanges:
                event.body = None
            case kernel.Exec():
                event.argv = [_cut(word, event.process in self._of_calls) for word in event.argv]
            case files.Snapshot():
                event.trees = {self._workspace: self._tree(event.trees[self._workspace])}
            case files.Change() if not (
                self._is_project_file(event.path) or event.path.endswith(SETTINGS)
            ):
                event.before_state = "hashed" if event.before else event.before_state
                event.after_state = "hashed" if event.after else event.after_state
                event.before = event.after = None

    def _is_project_file(self, path):
        return path.startswith(f"{self._workspace}/") and not GENERATED & {*path.split("/")}

    def _blob(self, id):
        return self._writer.blobs.put(self._reader.blobs.get(id))

    def _tree(self, id):
        entries = json.loads(self._reader.blobs.get(id))
        entries = [entry for entry in entries if entry["name"] not in GENERATED]
        for entry in entries:
            for name, copy in (("tree", self._tree), ("blob", self._blob)):
                if name in entry:
                    entry[name] = copy(entry[name])
        return self._writer.blobs.put(json.dumps(entries).encode())


def _cut(word, is_of_call):
    for pattern, rest in SCRIPTS.items():
        if found := re.fullmatch(pattern, word, re.DOTALL):
            return found.expand(rest)
    return word if is_of_call or len(word) <= LONGEST_WORD else "left out"


def analysis(run):
    findings = [(each.kind, each.severity, each.call, len(each.events)) for each in run.findings]
    return findings, [(process.call, process.owner) for process in run.processes]


def record(name, folder, hosts):
    def resolve(host):
        hosts.write_text(f"{hosts.read_text()}{namespaces.REMOTE} {host}\n")

    user = User(folder)
    keep(name, play(recorded.SCENARIOS[name], user, resolve, folder).run, user.store, folder)


def keep(name, original, source, folder):
    store = Store(folder / "copy")
    writer = store.create(store.new_id())
    with Store(source).open(original.id) as reader:
        copy = Copy(reader, writer, original)
        for event in reader.events():
            copy.add(event)
    writer.seal()
    writer.close()
    bundle = sample.bundle(store, writer.id, folder / "bundle", "nothing")
    assert (kept := analysis(api.load(bundle, store.path))) == analysis(original), kept
    held = sample.everything_in(bundle)
    assert not [
        real for real, made_up in OF_THIS_MACHINE.items() if real in held and real != made_up
    ]
    recorded.path(name).write_bytes(bundle.read_bytes())


if __name__ == "__main__":
    with namespaces.made_up_machine() as hosts:
        for name in sys.argv[1:] or recorded.SCENARIOS:
            with namespaces.fixed_folder() as folder:
                record(name, folder, hosts)
            print(f"{name}: {recorded.path(name).stat().st_size:,} bytes")
