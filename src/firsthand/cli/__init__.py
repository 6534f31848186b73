"""The command line: a thin layer over the library, one module in `commands` for each command."""

import importlib
import os
import sys

import click

from firsthand import text
from firsthand.cli import commands
from firsthand.errors import FirsthandError

# `run` and `exec` pass a command's status on, so our own failure needs one that commands avoid.
RUN_FAILED = 125


class _Commands(click.Group):
    """Imports a command only when it is used, which keeps `run` quick to start."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            name[:-3]
            for name in os.listdir(commands.__path__[0])
            if name[0].isalpha() and name.endswith(".py")
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        try:
            module = importlib.import_module(f"{commands.__name__}.{cmd_name}")
        except ModuleNotFoundError as error:
            if error.name not in ("fcntl", "grp", "pwd", "resource", "termios"):
                raise
            return _unavailable(cmd_name)  # on Windows, where the other commands must still list
        command: click.Command = module.command
        if ctx.resilient_parsing:  # the shell is asking
            from firsthand.cli import completion

            completion.equip(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            near = difflib.get_close_matches(args[0], known, 1, 0.7)
            meant = near[0] if near else "--help" if args[0] == "help" else f"run -- {args[0]}"
            ctx.fail(f"No such command {args[0]!r}. Did you mean `firsthand {meant}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from firsthand.cli import help_sections

        help_sections.write(self, ctx, formatter)


def _unavailable(name: str) -> click.Command:
    from firsthand.isolation.diagnosis import require_linux

    anything = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, anything, require_linux, help="Needs Linux.")


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="RUN is an id or its start, a --name, `last`, or the path of a bundle.",
)
@click.version_option(package_name="firsthand", prog_name="firsthand")
def _firsthand() -> None:
    """A sandbox and flight recorder for AI coding agents.

    \b
      firsthand demo               # see a whole recorded run, offline
      firsthand run -- claude      # run an agent in this folder
      firsthand show last          # see what it really did
    """


def main() -> None:
    running = sys.argv[1:2] in (["run"], ["exec"])
    try:
        if sys.argv[1:2] == ["run"] and "SUDO_UID" in os.environ:
            from firsthand import sudo

            sudo.become_caller()
        status = _firsthand.main(prog_name="firsthand", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = RUN_FAILED if running else error.exit_code
    except click.Abort:
        status = 130
    except (FirsthandError, OSError) as error:
        if os.environ.get("FIRSTHAND_TRACEBACK"):
            raise
        print(f"firsthand: {text.printable(str(error), keep=chr(10))}", file=sys.stderr)
        status = RUN_FAILED if running else 1
    sys.exit(status if isinstance(status, int) else 0)
