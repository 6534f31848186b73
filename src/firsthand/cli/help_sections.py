"""The commands in `firsthand --help`, by what they are for."""

import inspect

import click

_SECTIONS = {
    "Start": "demo doctor helper completion",
    "Record": "run attach import watch allow exec stop sandbox",
    "Read": "list show view findings claims steps processes events why blame sql",
    "Files": "diff undo restore apply",
    "Rules": "init policy accept",
    "Fork": "pause resume fork recheck compare experiment",
    "Evidence": "verify key prove export stream push pull",
    "Store": "rm gc",
}


def write(group: click.Group, context: click.Context, formatter: click.HelpFormatter) -> None:
    left = group.list_commands(context)
    width = max(map(len, left))
    for heading, names in (*_SECTIONS.items(), ("Other", " ".join(left))):
        rows = []
        for name in names.split():
            if name in left and (command := group.get_command(context, name)):
                left.remove(name)
                first = " ".join(inspect.cleandoc(command.help or "").split("\n\n")[0].split())
                rows.append((name.ljust(width), first.split(". ")[0].removesuffix(".")))
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)
