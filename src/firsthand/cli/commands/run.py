import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from firsthand import isolation
from firsthand.errors import FirsthandError
from firsthand.isolation.diagnosis import require_linux
from firsthand.model.options import Options

F = TypeVar("F", bound=Callable[..., Any])
_FILE = click.Path(exists=True, dir_okay=False)


def _many(flag: str, name: str, metavar: str, help: str, **more: Any) -> Callable[[F], F]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=help, **more)


def _switch(flag: str, help: str) -> Callable[[F], F]:
    """It has a key in the policy, which its `--no-` form overrides."""
    return click.option(f"--{flag}/--no-{flag}", default=None, help=help)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", help="A name to find the run by.")
@click.option("--agent", metavar="NAME", help="The command is, or starts, this agent.")
@click.option(
    "--isolation",
    type=click.Choice(list(isolation.KINDS)),
    help="`gvisor` adds a second kernel, and `microvm` a whole machine with sudo and Docker. "
    "`none` records without isolating, for use inside a container or VM.",
)
@click.option(
    "--sensor", type=click.Choice(["auto", "supervisor", "ebpf"]), help="What records the kernel."
)
@click.option("--syscalls", type=click.Choice(["all"]), help="Record every syscall. Slow.")
@click.option(
    "--record",
    type=click.Choice(["full", "lite"]),
    help="`lite` is quicker, and leaves out reads and output.",
)
@_many("--mount", "mounts", "PATH[:rw]", "Show a file, folder or socket; read-only unless :rw.")
@_many("--hide", "hide", "GLOB", "Make matching files unreadable inside.")
@_many("--env", "env", "NAME[=VALUE]", "Pass a variable in.")
@_switch("ssh-agent", "Forward your SSH agent, with your known hosts.")
@_switch("gpg-agent", "Forward your GPG agent, to sign commits.")
@click.option("--sandbox", metavar="NAME", help="Keep HOME and installed tools under this name.")
@click.option("--image", metavar="REFERENCE", help="Use an OCI image, as debian:12, as the system.")
@click.option("--rootfs", metavar="FOLDER", help="Use an unpacked image as the system.")
@_switch("save-settings", "Bring the agent's changed settings back out.")
@_many("--allow-host", "allow_hosts", "HOST[:PORT]", "Allow a name, glob, CIDR or preset.")
@_many("--unread-host", "unread_hosts", "HOST[:PORT]", "Allow a host without decrypting its TLS.")
@_many(
    "--publish",
    "publish",
    "PORT",
    "Make a server inside reachable on the host's loopback.",
    type=click.IntRange(1, 65535),
)
@_many(
    "--secret",
    "secrets",
    "NAME=HOST",
    "Give the run a placeholder for a variable; only HOST gets the real value.",
)
@_many(
    "--secret-command",
    "secret_commands",
    "NAME=COMMAND",
    "Take a secret's value from a command, such as a password manager's.",
)
@_switch("gh-login", "Give `gh` a placeholder for your login.")
@_switch(
    "connectors", "Let the agent use the connectors or apps of your account with its provider."
)
@_switch("review", "Keep changes off the workspace until `apply`.")
@_many("--hash-only", "hash_only", "FOLDER", "Keep only the hashes of a folder's files.")
@click.option("--any-workspace", is_flag=True, help="Accept HOME or / as the workspace.")
@click.option("--policy", type=_FILE, metavar="FILE", help="Enforce this policy.")
@click.option("--domain", metavar="NAME", help="The domain of the policy to enforce.")
@_many("--protect", "protect", "GLOB", "Raise a finding if a matching file changes.")
@click.option("--memory", metavar="SIZE", help="Limit memory, as in 2G.")
@click.option("--pids", type=click.IntRange(1, 1 << 21), metavar="N", help="Limit tasks.")
@click.option("--cpus", type=click.FloatRange(0.01, 4096), metavar="N", help="Limit CPU, in cores.")
@click.option("--tokens", type=click.IntRange(1), metavar="N", help="Limit the model's tokens.")
@click.option("--timeout", metavar="DURATION", help="End the run after this long, as in 30m.")
@_switch("untrusted-prompt", "Let nothing in the prompt excuse a finding.")
@click.option(
    "--fail-on",
    type=click.Choice(["none", "low", "medium", "high"]),
    help="Exit with 123 on a finding this severe.",
)
@click.option(
    "--checkpoints", metavar="N|off", help="Under gVisor, take a checkpoint every N steps, or none."
)
@click.option(
    "--checkpoint-budget",
    metavar="SIZE",
    help="The most space for gVisor's checkpoints. The default is 2G.",
)
@_many("--pause-at", "pause_at", "STEP", "Pause before this step.", type=click.IntRange(1))
@_many(
    "--pause-on-call",
    "pause_on_calls",
    "GLOB",
    "Pause after a call whose tool, command or path matches.",
)
@click.option(
    "--pause-on-finding",
    type=click.Choice(["none", "low", "medium", "high"]),
    help="Pause after a finding this severe.",
)
@click.option("--signing-key", type=_FILE, metavar="FILE", help="Sign with this Ed25519 key.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def command(**flags: Any) -> int:
    """Run COMMAND in a sandbox, and record what it does.

    The workspace is the current folder. Flags that take a host, a path or a name can be repeated.
    Those that you always use can go in firsthand.yaml.

    \b
      firsthand run -- claude
      firsthand run --allow-host npm --fail-on medium -- codex exec "fix the build"

    Exits with the command's status; 123 when --fail-on trips, 124 on --timeout, and 125 when
    firsthand itself fails.
    """
    require_linux()
    isolation.anticipate(flags["isolation"] or "namespaces", flags["sensor"] or "auto")
    from firsthand.recorder.record import record
    from firsthand.recorder.recording import say

    try:
        workspace = os.getcwd()
    except FileNotFoundError:
        raise FirsthandError("the current folder is gone", "Change to one that exists.") from None
    given = {name: value for name, value in flags.items() if value is not None}
    given |= {name: "" for name in ("fail_on", "pause_on_finding") if flags[name] == "none"}
    options = Options(workspace=workspace, explicit=list(given), **given)
    ending = record(options, may_ask=os.isatty(0) and os.isatty(2))
    say(*ending.lines)
    return ending.status
