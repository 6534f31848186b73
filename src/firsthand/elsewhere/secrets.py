"""Learns the secrets in secret files and in settings, so that readers can hide and trace them."""

import re
from collections.abc import Callable, Iterable, Iterator

from firsthand import text
from firsthand.agents import Profile
from firsthand.model import shell
from firsthand.model.events import Event, kernel
from firsthand.model.events.alerts import Secret
from firsthand.model.events.model import Call, Result
from firsthand.secrets import files, is_secret_file, names, paths
from firsthand.secrets.redactor import MOST_VALUES

# What a listing puts before a line, or grep before a setting: its file, its number or both.
_GREP = r"(?:[\w~-]*+[./][\w./~-]*+:)?(?:\d+:)?(?=(?:export )?\w+ ?= ?[^=\s])"
_MARGIN = rf"(?m)^(?: *\d+[\t→]|{_GREP})"
_PATCH_SIGN = r"(?m)^[-+]"
# Codex's JavaScript hands a command's output on as a JSON string.
_JSON_OUTPUT = r'"output":"((?:[^"\\]|\\.)*+)"'


class _Learner:
    def __init__(self) -> None:
        self._values: set[tuple[str, str]] = set()  # each with its path

    def _learn(
        self, path: str, content: str, event: Event, whole: bool = False
    ) -> Iterator[Secret]:
        """Unless it is the `whole` file, the content may hold what other commands printed too."""
        for name, value, _, cautious in files.secrets(path, text.to_bytes(content)):
            is_new = (path, value) not in self._values and len(self._values) < MOST_VALUES
            if is_new and (whole or not cautious or name.isupper() or names.is_secret_name(name)):
                self._values.add((path, value))
                yield Secret(
                    time_ns=event.time_ns, path=path, name=name, value=value, cautious=cautious
                )


class SecretFiles(_Learner):
    """From the files themselves, as a process opens them."""

    def __init__(self, read: Callable[[str, int], bytes | None]) -> None:
        super().__init__()
        self._read = read
        self._settings: set[str] = set()  # each is read once

    def opened(self, event: Event) -> Iterator[Secret]:
        if not isinstance(event, kernel.Open) or event.errno:
            return
        path = event.path
        is_new = paths.is_settings(path) and path not in self._settings
        if is_secret_file(path) or (is_new and paths.may_hold_secret(path)):
            self._settings.add(path)
            content = self._read(text.to_os(path), files.LARGEST)
            yield from self._learn(path, text.from_bytes(content or b""), event, whole=True)


class Secrets(_Learner):
    """As far as a conversation shows them."""

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self._profile = profile
        self._paths: dict[str, str] = {}  # by call: the secret file, or settings, that it names

    def among(self, events: Iterable[Event]) -> Iterator[Event]:
        """The same events, each after the secrets that it is the first to hold."""
        for event in events:
            if isinstance(event, Call):
                intent = self._profile.intent(event.tool, event.input)
                words = [*intent.paths, *re.findall(r"[\w./~-]+", " ".join(intent.commands))]
                named = [each for each in words if is_secret_file("/" + each)]
                named += [e for e in words if paths.is_settings(e) and paths.may_hold_secret(e)]
                if path := next(iter(named), ""):
                    self._paths[event.id] = path
                    given = event.input.values() if isinstance(event.input, dict) else [event.input]
                    for each in given if intent.kind == "edit" else ():
                        yield from self._learn(path, re.sub(_PATCH_SIGN, "", str(each)), event)
                    for each in _written(intent.commands):
                        yield from self._learn(path, each, event)
            elif isinstance(event, Result) and event.id in self._paths:
                # Also if it failed: `cat .env .env.local` prints the one and lacks the other.
                quoted = [
                    each.replace("\\n", "\n") for each in re.findall(_JSON_OUTPUT, event.text)
                ]
                content = "\n".join(quoted).replace('\\"', '"') or event.text
                path = self._paths.pop(event.id)
                yield from self._learn(path, re.sub(_MARGIN, "", content), event)
            yield event


def _written(scripts: Iterable[str]) -> Iterator[str]:
    """What shell commands spell out, and send to a secret file."""
    for script in scripts:
        before: tuple[str, ...] = ()
        for command in shell.parse(script).commands:
            prints = command.program in ("echo", "printf")
            said = tuple(each.replace("\\n", "\n") for each in command.argv[1:] if prints)
            is_tee = command.program == "tee"
            targets = command.argv[1:] if is_tee else command.writes
            if any(is_secret_file("/" + each) for each in targets):
                yield from (command.stdin, *(before if is_tee else said))
            before = (command.stdin, *said)
