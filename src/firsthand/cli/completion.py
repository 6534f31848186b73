"""What the shell offers for a value. It goes by the value's name in --help: RUN, FILE, HOST."""

import re
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.ledger import Store

_MOST_RUNS = 200
_PATHS = {"FILE", "PATH", "PATHS", "DIR", "FOLDER", "TRANSCRIPT", "COMMAND"}


def equip(command: click.Command) -> None:
    """Only while completing: the types that this puts in place check nothing."""
    for param in command.params:
        if param.type in (click.STRING, click.UNPROCESSED):
            param.type = _Named()
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        equip(each)


class _Named(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        names = set(re.findall("[A-Z]+", param.metavar or (param.name or "").upper()))
        offers = {}
        with suppress(FirsthandError, OSError):
            offers = _offers(ctx, param, names)
        # The shell's script reads a line for each, so a name from a bundle could add an answer.
        found = [
            CompletionItem(word, help=text.printable(about[:60]) or None)
            for word, about in offers.items()
            if word.startswith(incomplete) and re.fullmatch(r"[\w.+-]+", word)
        ]
        may_be_file = names & {"RUN", *_PATHS}
        return found or ([CompletionItem(incomplete, type="file")] if may_be_file else [])


def _offers(ctx: click.Context, param: click.Parameter, names: set[str]) -> dict[str, str]:
    if names & {"RUN", "RUNS"}:
        return _runs(Store.default())
    if "PRESET" in names or "--allow-host" in param.opts:
        from firsthand.model import hosts

        return dict.fromkeys(hosts.PRESETS, "")
    if "--sandbox" in param.opts or ctx.command_path.endswith(" sandbox rm"):
        from firsthand.isolation import persistent

        return dict.fromkeys(persistent.names(Store.default().path), "")
    if "COMMAND" in names and not ctx.params.get(param.name or ""):
        from firsthand.agents import known

        return {each.programs[0]: each.title for each in known.profiles() if each.programs}
    return {}


def _runs(store: Store) -> dict[str, str]:
    """The newest first. Each is told by its folder, since its command may hold a secret."""
    offers = {"last": "the newest run in this workspace"}
    for run in reversed(store.runs()[-_MOST_RUNS:]):
        for word in (run.name, run.id):
            offers.setdefault(word, run.workspace.rpartition("/")[2])
    return offers
