"""The point in a parent run at which a fork begins, and what can be carried over from there."""

import os
import shlex
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from firsthand import agents, isolation, text
from firsthand.errors import FirsthandError
from firsthand.fork import splice
from firsthand.fork.recorded import Recorded
from firsthand.fork.request import Request
from firsthand.gateway.credentials.placeholders import MARK
from firsthand.ledger import Reader, references
from firsthand.ledger.references import Reference
from firsthand.model import hosts
from firsthand.model.events.fork import Change, Fork
from firsthand.model.events.kernel import Exec, Exit
from firsthand.model.events.model import Call, Result
from firsthand.model.options import Options
from firsthand.policy import agent_files
from firsthand.snapshots import History

_KEPT = ("syscalls", "hash_only", "any_workspace", "domain", "protect", "hide", "untrusted_prompt")
_LIMITS = ("memory", "pids", "cpus", "tokens", "timeout")
# These name the host's files. Whoever made a bundle doesn't get to choose among those.
_OF_THE_HOST = ("mounts", "rootfs", "image", "signing_key")
_WITH_OWN_KERNEL = ("isolation", "checkpoints", "checkpoint_budget")
_NAMED = 5


class Origin:
    def __init__(self, parent: Reader, request: Request) -> None:
        self.parent, self.request, self.start = parent, request, parent.start
        self.lost: list[str] = []
        self.changes: list[Change] = []
        self.in_memory = False  # the parent's processes are restored
        self.interactive = False  # and they get the user's keyboard
        if not self.start.command or not self.start.sensor:
            raise FirsthandError(
                f"run {self.start.run} holds no command to start again",
                "Fork a recorded run, or a bundle that was exported with --withhold nothing.",
            )
        self.workspace = text.to_os(self.start.workspace)
        self.home = text.to_os(self.start.home)
        for path in (self.workspace, self.home):
            if not os.path.isabs(path) or os.path.normpath(path) != path or "\0" in path:
                raise FirsthandError(f"run {self.start.run} names a folder {path!r}: it is damaged")
        recorded = Recorded(parent)
        steps = list(recorded.steps) or [1]
        if request.step not in steps:
            there = f"steps {steps[0]} to {steps[-1]}" if steps[1:] else f"only step {steps[0]}"
            raise FirsthandError(
                f"run {self.start.run} has no step {request.step}", f"It has {there}."
            )
        self.prompt = recorded.steps.get(request.step)
        self.seq = self.prompt.seq if self.prompt else 0
        self.history = History(parent)
        self.snapshot = self.history.snapshot(request.step)
        self._require_files()
        self.first = None  # the model's first request
        self.words = ""  # what the user last said
        if self.prompt:
            results = {e.id: e.text for e in parent.events([Result]) if e.seq < self.seq}
            self.first, self.changes, self.lost = splice.edit(
                recorded.request(self.prompt), request, results, agents.of_run(self.start)
            )
            said = (each for step in steps[:1] for each in recorded.steps[step].messages)
            self.words = ["", *(each.text for each in said if each.role == "user")][-1]
        elif request.edits_conversation:
            raise FirsthandError(
                f"run {self.start.run} had no conversation with a model to change",
                "Its files, environment and policy can be changed.",
            )

    def _require_files(self) -> None:
        """In half a workspace the agent acts otherwise, so the fork's outcome would mislead."""
        blobs, seen = self.parent.blobs, set[str]()
        for folder, tree in self.snapshot.trees.items() if self.parent.is_bundle else ():
            for file in references.walk(blobs, Reference(tree, True, folder), seen):
                if blobs.withheld(file.id) in ("untouched", "git", "home", "derived", "content"):
                    raise FirsthandError(
                        f"the bundle was made without files that a fork needs, such as {file.path}",
                        "Whoever has the run can export it with `--withhold nothing`, which puts "
                        "its secrets in the bundle too. Nothing was run.",
                    )

    @cached_property
    def given(self) -> Options:
        """The parent's options, as far as this version knows them."""
        known = {k: v for k, v in self.start.options.items() if k in Options.__struct_fields__}
        return Options.of(known | {"command": self.start.command, "workspace": self.workspace})

    @cached_property
    def is_strangers(self) -> bool:
        """A bundle's command stays someone else's in every fork that descends from it."""
        return self.parent.is_bundle or any(each.of_bundle for each in self.parent.events([Fork]))

    @property
    def was_isolated(self) -> bool:
        kind = isolation.KINDS.get(self.given.isolation)
        return not kind or kind.isolates

    def flags(self) -> Options:
        """The parent's as far as a fork keeps them, and the request's. Notes what is lost."""
        given, request = self.given, self.request
        if self.start.described:
            agent_files.check_present(self.start.agent, os.environ, self.workspace)
        names = [*_KEPT, *_LIMITS, *(() if self.parent.is_bundle else _OF_THE_HOST)]
        kind = isolation.KINDS.get(given.isolation)
        names += _WITH_OWN_KERNEL if kind and kind.own_kernel else ()
        kept: dict[str, Any] = {name: getattr(given, name) for name in names}
        presets = [host for host in given.allow_hosts if host in hosts.PRESETS]
        kept |= {
            "name": request.name,
            "agent": agents.of_run(self.start).name,
            "policy": request.policy,
            "domain": "" if request.policy else given.domain,
            "tokens": request.tokens or given.tokens,
            "timeout": request.timeout or given.timeout,
            "mounts": list(filter(self._shows, map(text.to_os, kept.get("mounts", ())))),
            "allow_hosts": [*presets, *request.allow_hosts],
            "secrets": request.secrets,
            "record": "full",  # an experiment's outcome may be a read
            "env": [*self._variables(), *request.env],
        }
        command = list(map(text.to_os, given.command))
        flags = Options(command=command, workspace=self.workspace, **kept)
        self._name_options(flags)
        return flags

    def check_endpoints(self, options: Options) -> None:
        """A command can say where the model is, and the user's key would follow it there."""
        if not self.parent.is_bundle:
            return
        home, program = os.path.expanduser("~"), agents.of_run(self.start).programs[:1]
        agent = options.agent or agents.NONE
        own = agent_files.profiles(os.environ, self.workspace)
        asked = agents.detect(
            options.command, os.environ, home, self.workspace, agent=agent, own=own
        )
        usual = agents.detect(program, os.environ, home, self.workspace, agent=agent, own=own)
        plain = agents.detect((), os.environ, home, self.workspace)
        if strange := {*asked.endpoints, *asked.keys.values()} - {
            *plain.endpoints * bool(asked.started_by),
            *usual.endpoints,
            *usual.keys.values(),
        }:
            raise FirsthandError(
                f"the bundle's command would send your key to {min(strange)}",
                "If you mean that, set the agent up for that address yourself. Nothing was run.",
            )
        on_host = attrgetter("key_commands", "cloud_logins", "host_env")
        if on_host(asked) != on_host(usual):
            raise FirsthandError(
                "the bundle's command brings its own key helper, proxy or certificate authority",
                "If you mean that, put it in the agent's settings yourself. Nothing was run.",
            )
        lent = {*usual.state.settings, *plain.state.settings}
        folders = {each.parent for each in lent} - {Path(home)}
        if files := [x for x in asked.state.settings if x not in lent and x.parent not in folders]:
            raise FirsthandError(
                f"the bundle's command would copy {files[0]} into the run",
                "Fork the run on the machine that recorded it. Nothing was run.",
            )

    def _variables(self) -> list[str]:
        """Those that also steer firsthand on the host, which a bundle must not."""
        env = {} if self.parent.is_bundle else self.start.env
        names = [name for name in dict.fromkeys(["PATH", *self.given.env]) if name in env]
        return [text.to_os(f"{name}={env[name]}") for name in names if MARK not in env[name]]

    def _shows(self, mount: str) -> bool:
        typed = mount.removesuffix(":rw").removesuffix(":ro")
        path = os.path.normpath(os.path.join(self.workspace, os.path.expanduser(typed)))
        if os.path.isdir(path) or os.path.isfile(path):
            return True
        self.lost.append(f"the mount {path}, which is gone, or is a socket or a device")
        return False

    def _name_options(self, options: Options) -> None:
        given = self.given
        granted = {each.partition("=")[0] for each in options.secrets}
        left = {
            "hosts, which --allow-host grants again": [
                each
                for each in dict.fromkeys([*given.allow_hosts, *given.unread_hosts])
                if each not in options.allow_hosts
            ],
            "secrets, which --secret grants again": [
                name for each in given.secrets if (name := each.partition("=")[0]) not in granted
            ],
            "published ports": list(map(str, given.publish)),
            "mounts of a bundle": given.mounts if self.parent.is_bundle else [],
        }
        self.lost += [f"{what}: {', '.join(names)}" for what, names in left.items() if names]
        if given.connectors:
            self.lost.append("the connectors of your account")
        if given.ssh_agent:
            self.lost.append("the SSH agent")
        if given.gpg_agent:
            self.lost.append("the GPG agent")
        if given.gh_login:
            self.lost.append("gh's login")
        if (system := self.start.image or given.rootfs) and not (options.image or options.rootfs):
            self.lost.append(f"the system image {system}")
        if not self.was_isolated:
            self.lost.append(
                "files outside the workspace, and variables: the parent had no sandbox"
            )

    def name_processes(self) -> None:
        """What calls had left running."""
        if not self.prompt:
            return
        running: dict[int, Exec] = {}
        called = False
        for event in self.parent.events([Exec, Exit, Call]):
            if event.seq > self.seq:
                break
            if isinstance(event, Call):
                called = True
            elif isinstance(event, Exit):
                running.pop(event.pid, None)
            elif isinstance(event, Exec) and called and not event.errno:
                running[event.pid] = event
        jobs = [shlex.join(event.argv)[:120] for event in running.values()]
        self.lost += [f"a process that was still running: {job}" for job in jobs[-_NAMED:]]
        if len(jobs) > _NAMED:
            self.lost.append(f"{len(jobs) - _NAMED} more processes that were still running")
