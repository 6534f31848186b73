"""The part that gives a run its gateway, and its only way out."""

import contextlib
import resource
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from firsthand.agents import Profile
from firsthand.errors import FirsthandError
from firsthand.gateway.access import Access, Refusal
from firsthand.gateway.callers import Caller
from firsthand.gateway.config import GatewayConfig, GatewaySocket
from firsthand.gateway.credentials.placeholders import OutputScrubber, Secrets
from firsthand.gateway.http.tap import Tap
from firsthand.gateway.thread import Gateway
from firsthand.gateway.transport import listeners, nss, trust
from firsthand.gateway.transport.proxies import Proxies
from firsthand.isolation.plan import Plan
from firsthand.model import hosts
from firsthand.model.events import Event
from firsthand.model.events.kernel import Bind, Connect, Exec, Listen, Output
from firsthand.model.events.network import Allow
from firsthand.model.hosts import HostRule
from firsthand.model.registries import Registry
from firsthand.model.spec import RunSpec
from firsthand.recorder.command import Command
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.gateway_memory import GatewayMemory
from firsthand.recorder.held_keys import HeldKeys
from firsthand.recorder.host_policy import HostPolicy
from firsthand.recorder.host_questions import HostQuestions
from firsthand.recorder.lineage import Lineage
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording
from firsthand.recorder.refusals import NAMED_IN_SUMMARY, Refusals, gave_up
from firsthand.secrets import Redactor
from firsthand.sensors.binary_output import BinaryOutput


class Network(Part):
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        plan: Plan,
        profile: Profile,
        command: Command,
        *,
        secrets: Secrets,
        memory: GatewayMemory,
        policy: HostPolicy,
        tap: Tap,
        explanations: Explanations,
        private_copy: Callable[[Path], Path | None],
        restored_connection: Callable[[], GatewaySocket | None] | None,
    ) -> None:
        """It adds the run's keys to `secrets`. `private_copy` finds the run's copy of a file."""
        self._spec, self._recording, self._plan = spec, recording, plan
        self._profile, self._command = profile, command
        self._secrets, self._memory, self._policy, self._tap = secrets, memory, policy, tap
        self._restored_connection = restored_connection
        self._output = OutputScrubber(self._secrets)
        self._access = Access(recording.id, profile.endpoints, _parse(spec.unread_hosts))
        self._access.add(_parse([*profile.hosts, *spec.allow_hosts]))
        self._environ = {**profile.saved_keys, **spec.environ, **profile.host_env}
        self._proxies = Proxies(self._environ)
        self._callers, self._stand_ins = memory.callers, memory.stand_ins
        self._port = 0  # the gateway's
        self._steered: tuple[int, ...] = ()  # ports of loopback, which also go to the gateway
        self._sockets: list[GatewaySocket] = []
        self._loopback: dict[tuple[str, int], str] = {}
        self._gateway: Gateway | None = None
        self._allowing = threading.Lock()
        self._access.is_locked = bool(policy.locked)
        self._lineage = Lineage(profile.programs, self._callers.agents)
        self._refusals = Refusals(self._access, profile, self._lineage, explanations.tell)
        self._questions = HostQuestions(
            self._access,
            self._lineage,
            self._refusals,
            # Without a sandbox the run could reach the control socket, and answer for itself.
            seconds=policy.ask_seconds if spec.isolated and not policy.locked else 0,
            record=lambda events: recording.ledger.post(events),
            check=self._allowable,
            allow=lambda value: self._allow({"host": value}),
            save=self._save,
        )
        explanations.consult(self._refusals.remarks)
        explanations.consult(self._questions.remarks)
        self._warnings: dict[str, None] = {}
        self._keys = HeldKeys(
            spec,
            recording,
            plan,
            profile,
            environ=self._environ,
            secrets=secrets,
            access=self._access,
            private_copy=private_copy,
            warn=self._warn,
        )
        self.open_for_secret = self._keys.open_for_secret
        self._access.add(policy.denied)
        self._check(self._access.rules)

    def add_registries(self, registries: list[Registry]) -> None:
        """Those of the user's own settings, once their secrets are held. It opens no host."""
        self._access.registries = registries
        self._check([])

    def _check(self, rules: list[HostRule]) -> None:
        for _, port in listeners.loopback_places(rules):
            if port in self._spec.publish:
                raise FirsthandError(
                    f"port {port} is both published and allowed on the host's loopback",
                    "--publish is for a server inside, --allow-host for one outside. Choose one.",
                )
        for rule in self._access.unread_rules:
            if not rule.whole:
                raise FirsthandError(
                    f"--unread-host can't be limited to methods or paths, as in {rule}",
                    "Name the host alone, or use --allow-host.",
                )
            keyed = (place for secret in self._secrets.all for place, _ in secret.places)
            for needed in (*self._access.models, *keyed):
                if rule.covers(needed.host, needed.port or None):
                    raise FirsthandError(
                        f"--unread-host {rule} covers {needed.host}, which the gateway must read "
                        "to record the model or to put a key in",
                        "Name the hosts that pin their certificates one by one.",
                    )

    def prepare(self) -> None:
        plan = self._plan
        self._roots = trust.host_roots(self._environ)
        self._keys.fetch(self._roots)
        # Only unread hosts, and loopback when it is the host's own, show other certificates.
        others = self._roots if self._access.unread_rules or not self._spec.isolated else b""
        bundle = self._memory.authority.pem + others
        plan.env |= dict.fromkeys(trust.VARIABLES, self._provide("ca.pem", bundle))
        self._keys.mask_variables()
        if self._spec.isolated:
            plan.files |= dict.fromkeys(trust.system_bundles(), bundle)
            if stores := trust.java_stores(self._spec.environ):
                plan.files |= dict.fromkeys(stores, trust.java_store(bundle))
            plan.files[nss.PATH] = nss.database(bundle)
            plan.files["/etc/resolv.conf"] = listeners.RESOLV_CONF
            self._keys.mask_logins()
            for port in dict.fromkeys(self._spec.publish):
                self._sockets.append(listeners.published(port))

    def _provide(self, name: str, content: bytes) -> str:
        """Gives the command a read-only file, and returns the path at which it will find it."""
        if self._spec.isolated:
            path = f"/run/firsthand/{name}"
            self._plan.files[path] = content
            return path
        (self._recording.scratch / name).write_bytes(content)
        return str(self._recording.scratch / name)

    def start(self) -> None:
        recording = self._recording
        # A connection takes two descriptors. The command has inherited the user's limit by now.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        make = self._command.sandbox.inside_socket
        if self._spec.isolated:
            self._sockets += listeners.resolver(make)
        self._sockets += self._open_loopback(self._access.rules)
        self._sockets.append(GatewaySocket(listeners.listener(make, "127.0.0.1", 0), "outbound"))
        self._port = self._sockets[-1].socket.getsockname()[1]
        if not self._spec.isolated:
            self._steered = tuple({port for _, port in self._loopback})
        self._command.steer(self._port, self._steered)
        config = GatewayConfig(
            access=self._access,
            secrets=self._secrets,
            logins=self._keys.logins,
            command_keys=self._keys.command_keys,
            origins=self._memory.origins,
            mcp=self._keys.mcp,
            signers=self._keys.signers,
            authority=self._memory.authority,
            roots=self._roots,
            proxies=self._proxies,
            callers=self._callers,
            stand_ins=self._stand_ins,
            isolated=self._spec.isolated,
            tap=self._tap,
            guards=list(self._policy.guards),
            on_name=list(self._policy.on_name),
            is_side=self._refusals.is_side,
            inside_socket=make,
            dial_inside=self._command.sandbox.dial,
            suspenders=self._memory.suspenders,
            record=recording.ledger.extend,
            put=lambda data, like: recording.ledger.blobs.put(data, like=like),
            fingerprint=Redactor(recording.store.secret("fingerprint")).fingerprint,
            sync=self._command.sync,
            refused=self._note_refusal,
            unheard=self._refusals.unheard,
            looked_up=self._refusals.looked_up,
            ask=self._questions.ask,
            lent=self._questions.lent,
            warn=self._warn,
            fail=lambda words: recording.stop("failure", words),
        )
        self._gateway = Gateway(config, self._sockets, expected=bool(self._profile.name))

    def released(self) -> None:
        """A restored agent's request is taken up only now that the policy's guard knows all."""
        if self._restored_connection and (connection := self._restored_connection()):
            assert self._gateway
            self._gateway.open(connection)

    def _open_loopback(self, rules: list[HostRule]) -> list[GatewaySocket]:
        opened = []
        for place, host in listeners.loopback_places(rules).items():
            if place not in self._loopback:
                if self._spec.isolated:
                    opened.append(
                        listeners.to_loopback(self._command.sandbox.inside_socket, *place)
                    )
                self._loopback[place] = host
        return [door for door in opened if door]

    def observe(self, events: Iterable[Event]) -> None:
        masks = self._secrets.masks
        for event in events:
            if type(event) is Connect:
                self._connect(event)
            elif type(event) is Bind and event.protocol == "udp":
                self._callers.resolvers[event.local_port or event.port] = event.process
            elif type(event) is Listen and event.protocol == "tcp":
                self._callers.servers[event.port or event.local_port] = event.process
            elif masks and type(event) is Output:
                event.data = self._output.feed((event.process, event.fd), event.data)
            elif masks and type(event) is BinaryOutput:
                event.content = self._secrets.scrub(event.content)
            elif type(event) is Exec:
                self._lineage.see(event)
                if masks:
                    event.argv = [self._secrets.scrub_text(word) for word in event.argv]

    def _connect(self, event: Connect) -> None:
        if event.protocol not in ("tcp", "udp") or not event.address:
            return
        host = event.host = self._stand_ins.name(event.address)
        if event.protocol == "udp":
            self._callers.resolvers[event.local_port] = event.process
            return
        if event.inside and event.port != 53:
            return
        host = listeners.RESOLVER if event.inside else host
        self._refusals.dialled(host)
        door = self._port
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        if not hosts.is_loopback(host):
            # Without isolation an address may yet turn out to be an allowed name's.
            access = self._access.plus(self._questions.lent(event.process))
            if self._spec.isolated and (refusal := access.connection(host, event.port)):
                event.denied = event.denied or refusal.rule
        elif event.port == door:
            host = ""
        elif self._spec.isolated:
            door = event.port
            if (host, door) not in self._loopback and (host, door) != (listeners.RESOLVER, 53):
                return
            host = self._loopback.get((host, door), host)
        elif event.port in self._steered:
            host = self._loopback.get((host, event.port), host)
        else:
            return
        if not event.errno:
            caller = Caller(event.process, host, event.port if host else 0, event.local_port)
            self._callers.tell((door, event.local_port), caller)

    def controls(self) -> dict[str, Callable[[dict[str, Any]], dict[str, Any]]]:
        return {"allow": self._allow, **self._questions.controls()}

    def _allowable(self, value: str) -> list[HostRule]:
        self._policy.check(rules := hosts.parse(value))
        self._check(rules)
        return rules

    def _save(self, value: str) -> Path:
        from firsthand.policy.user_files import save_host

        return save_host(value, self._spec.workspace)

    def _allow(self, request: dict[str, Any]) -> dict[str, Any]:
        rules = self._allowable(str(request["host"]))
        with self._allowing:
            if not self._gateway:
                raise FirsthandError(f"run {self._recording.id} has ended")
            opened = self._open_loopback(rules)
            self._recording.ledger.extend([Allow(rule=str(rule)) for rule in rules])
            self._access.add(rules)
            for door in opened:
                self._gateway.open(door)
        self._refusals.allowed(rules)
        self._questions.allowed(rules)
        return {"rules": list(map(str, rules)), "workspace": self._spec.workspace}

    def step(self, number: int) -> None:
        self._refusals.has_step = True
        self._questions.step()

    def _note_refusal(self, host: str, refusal: Refusal) -> None:
        if not self._recording.failure:  # or a limit has ended the run, and the summary says which
            self._refusals.refused(host, refusal)

    def _warn(self, words: str) -> None:
        if len(self._warnings) < NAMED_IN_SUMMARY:
            self._warnings[words] = None

    def finish(self) -> None:
        self._questions.close()
        with self._allowing:
            gateway, self._gateway = self._gateway, None
        if gateway:
            gateway.stop()
            if self._keys.mcp:
                self._keys.mcp.finish()

    def summary(self) -> list[str]:
        end = self._command.end()
        lines = self._refusals.lines(never_started=not self._refusals.has_step and gave_up(end))
        lines += self._keys.mcp.lines if self._keys.mcp else ()
        lines += self._profile.notices * self._spec.isolated  # else it reads its real settings
        return [*lines, *(one for one in self._warnings if not any(one in line for line in lines))]

    def close(self) -> None:
        self.finish()
        for door in self._sockets:
            with contextlib.suppress(OSError):
                door.socket.close()


def _parse(values: Iterable[str]) -> list[HostRule]:
    return [rule for value in values for rule in hosts.parse(value)]
