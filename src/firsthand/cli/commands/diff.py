import os
import sys
from collections.abc import Iterable

import click
import msgspec

from firsthand import text
from firsthand.audit.story.acts import is_source
from firsthand.cli import typed_paths
from firsthand.cli.render.colour import paint
from firsthand.ledger import Store
from firsthand.quantities import count
from firsthand.secrets import redactor_of
from firsthand.snapshots import History, diff, trees

_COLOURS = {"+": "green", "-": "red", "@": "cyan", "#": "yellow"}
_MOST_NAMED = 5
_REMEDIES = {
    "holds a secret": "--exact includes it",
    "inside .git": "name the path to read it",
    "generated": "a pipe gets them, or name the path",
}


@click.command()
@click.argument("run", default="last")
@click.argument("paths", nargs=-1)
@click.option("--step", type=click.IntRange(0), metavar="N", help="Only what this step changed.")
@click.option("--exact", is_flag=True, help="Do not hide secrets.")
@click.option("--json", "as_json", is_flag=True, help="One line for each file; HOME and /tmp too.")
def command(run: str, paths: tuple[str, ...], step: int | None, exact: bool, as_json: bool) -> None:
    """Print what changed, as a patch that `git apply` takes.

    PATHS limits it to those files and folders. A file with a secret in its part of the patch is
    shown redacted and commented out, unless you ask for --exact. A terminal gets no binary content
    and no generated folders, such as node_modules; a pipe or a file gets all.

    \b
      firsthand diff last
      firsthand diff last src/ --step 4 > step-4.patch
    """
    with Store.default().open(run) as reader:
        history, workspace = History(reader), reader.start.workspace
        chosen = [_absolute(path, workspace) for path in paths]
        try:
            if as_json:
                for file in diff.files(history, step, chosen):
                    sys.stdout.buffer.write(msgspec.json.encode(file) + b"\n")
            else:
                redactor = None if exact else redactor_of(reader)
                folds = sys.stdout.isatty() and not paths

                def unwanted(path: str) -> str:
                    return "generated" if folds and not is_source(path, workspace) else ""

                _print(diff.pieces(history, step, redactor, chosen, unwanted))
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if step is None and None not in history.snapshots:
            _say(f"the run did not finish, so this goes up to snapshot {history.latest.step}")


def _absolute(path: str, workspace: str) -> str:
    if path.startswith("/"):
        return text.from_os(path).rstrip("/") or "/"
    return trees.join(workspace, typed_paths.relative([path], workspace)[0]).rstrip("/")


def _print(pieces: Iterable[diff.Piece]) -> None:
    terminal = sys.stdout.isatty()
    left_out: dict[str, list[str]] = {}
    for piece in pieces:
        data = piece.data
        if piece.left_out:
            left_out.setdefault(piece.left_out, []).append(piece.path)
        if piece.outside and data:
            data = b"# changed from outside the run:\n" + data
        if not terminal:
            sys.stdout.buffer.write(data)
            continue
        head, is_binary, _ = data.partition(b"\nGIT binary patch\n")
        data = head + b"\na binary file, whose patch a pipe gets\n" if is_binary else data
        for line in text.from_bytes(data).split("\n")[:-1]:
            style = "bold" if line.startswith("diff ") else _COLOURS.get(line[:1], "")
            print(paint(text.printable(line, keep="\t"), style))
    sys.stdout.flush()
    for why, names in left_out.items():
        rest = f" and {count(len(names) - _MOST_NAMED, 'other')}" if names[_MOST_NAMED:] else ""
        remedy = f"; {_REMEDIES[why]}" if why in _REMEDIES else ""
        _say(f"not in the patch ({why}{remedy}): {', '.join(names[:_MOST_NAMED])}{rest}")


def _say(words: str) -> None:
    click.echo(f"firsthand: {text.printable(words)}", err=True)
