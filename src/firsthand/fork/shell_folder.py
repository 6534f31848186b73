"""Puts Claude Code's shell back in the folder where it stood. No other agent's shell keeps one.

Claude Code runs the script that CLAUDE_ENV_FILE names before each command, and the next command
starts where the last one ended. So the script changes folder once, and notes that it has.
"""

import shlex

from firsthand import text
from firsthand.fork.origin import Origin
from firsthand.isolation.paths import clear_way, within
from firsthand.isolation.plan import Plan
from firsthand.model.events.kernel import Exec, Output

_VARIABLE, _SCRIPT, _DUE = "CLAUDE_ENV_FILE", ".firsthand-shell.sh", ".firsthand-shell-due"


def restore(origin: Origin, plan: Plan) -> None:
    folder, script = _stood_in(origin), f"{plan.tmp.path}/{_SCRIPT}"
    if folder in ("", origin.workspace):
        return  # if the parent is a fork whose script is still due, both are in its /tmp
    if plan.env.get(_VARIABLE, script) != script or plan.workspace.path == plan.tmp.path:
        origin.lost.append(f"the shell's folder, {folder}: it starts in the workspace")
        return
    due = f"{plan.tmp.path}/{_DUE}"
    once = f"if [ -s {due} ] && true 2>/dev/null >| {due}; then cd {shlex.quote(folder)}; fi\n"
    for name, content in ((_SCRIPT, once), (_DUE, "\n")):
        path = clear_way(plan.tmp.source, name)
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode(errors="surrogateescape"))
    plan.env[_VARIABLE] = script


def _stood_in(origin: Origin) -> str:
    """Where the parent's next shell started, or else where its last one said that it ended."""
    if origin.start.agent != "claude" or not origin.prompt:
        return ""
    last, folder = None, ""
    for event in origin.parent.events([Exec]):
        if event.argv and "pwd -P" in event.argv[-1]:
            if event.seq > origin.seq:
                return text.to_os(event.cwd)
            last = event
    for said in origin.parent.events([Output], after=last.seq) if last else ():
        if last and said.process == last.process and said.fd == 1:
            folder = text.to_os(said.data.removesuffix("\n").rpartition("\n")[2])
    # Claude Code brings a shell that has left the project back.
    return folder if within(folder, origin.workspace) else ""
