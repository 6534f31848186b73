"""One container under runsc, from its start or its restore to its end."""

import contextlib
import hashlib
import os
import socket
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap, diagnosis
from firsthand.isolation.gvisor import runsc, spec
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import NotRestored, Saved
from firsthand.isolation.relay.relayed import EVENTS, Relayed
from firsthand.isolation.remask import Remask
from firsthand.sensors.channel import Frames

_PARKING_SECONDS = 10


class Container(Relayed):
    ENDING_SECONDS = 5

    def __init__(self, folder: Path, environ: Mapping[str, str], workspace: str) -> None:
        super().__init__(folder)
        self.flags: list[str] = []  # more of runsc's own
        self.frozen = False
        self.runsc = runsc.Runsc(runsc.find(environ, workspace), folder, os.urandom(8).hex())
        self._bwrap = bubblewrap.find(environ, workspace)
        self._image: tuple[Path, Saved] | None = None
        self._frames = Frames()
        self._freezing = threading.RLock()
        self._failure = ""

    @property
    def restored(self) -> bool:
        return self._image is not None

    def restore_from(self, folder: Path, saved: Saved) -> None:
        """Before `start`, which then ignores the request. The relay is silent until `go_on`."""
        self._image = folder, saved

    def build(self, plan: Plan, programs: list[str], tasks: int = 0) -> list[str]:
        """Returns the wrapper, which the supervisor runs inside."""
        self._spec = spec.make(self._bwrap, plan, self.folder, programs, tasks)
        self._named = plan.sockets
        try:
            config = msgspec.json.encode(self._spec.config)
        except UnicodeError:
            raise FirsthandError(
                "the workspace or a mount has a path that is not UTF-8, which runsc can't be given",
                "Rename it, or use --isolation namespaces. Nothing was run.",
            ) from None
        (self.folder / "config.json").write_bytes(config)
        return self._spec.enclose

    def start(
        self,
        request: bytes,
        policy: bytes | None,
        *,
        events: int,
        control: int,
        errors: int,
        stdio: tuple[int, int, int],
        terminal: int | None,
    ) -> int:
        """Takes copies of the descriptors. Returns the pid above all of gVisor's processes."""
        self._policy = hashlib.sha256(policy).hexdigest() if policy else ""
        saved = self._image[1] if self._image else None
        if saved:
            self._check(saved)
        command = ("restore", f"--image-path={self._image[0]}") if self._image else ("run",)
        self._spawn([*self._spec.outer, *self.runsc.argv(self.flags, *command)], stdio, terminal)
        assert self._process
        link = self._link
        self._frames.feed(saved.unfinished if saved else b"")
        self._join(events, control, errors, self._frames.unfinished)
        link.taps[EVENTS] = self._frames.feed
        try:
            link.restored([saved.connection] if saved else [])
            self._open_sockets(self._named)
        except OSError as error:
            raise self._explain(error) from None
        if saved:
            self._streams.join(saved.streams)
        else:
            self._start_supervisor(request, policy)
            link.unpark()
        return self._process.pid

    def go_on(self) -> None:
        """After a restore, once the recorder is ready for events and connections."""
        self._link.unpark()
        self._streams.resize()

    def take_over(self) -> socket.socket:
        """Before `go_on`: the gateway's end of the connection that the restore has kept."""
        assert self._image
        saved = self._image[1]
        self._channels[saved.port] = saved.connection
        return self._link.connection(saved.connection)

    @property
    def root(self) -> str:
        """Where the sandbox's files are seen from the host."""
        return f"/proc/{self.processes()[1]}/root{self.folder}/root"

    def keep_mounts(self) -> Remask:
        """Once it stands. gVisor reads the host's files through its gofer's mounts."""
        for pid in self.processes():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"runsc-gofer\0"):
                    return Remask(pid, self._spec.watched, self.folder / "remask")
        raise FirsthandError("this runsc has no gofer", f"{runsc.GET_ONE} Nothing was run.")

    def size(self) -> int:
        """The bytes that an image would hold now. gVisor keeps them in a file with no name."""
        sizes = [0]
        for pid in self.processes():
            with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
                for each in descriptors:
                    with contextlib.suppress(OSError):
                        if os.readlink(each).startswith("/memfd:runsc-memory"):
                            sizes.append(each.stat().st_blocks * 512)
        return max(sizes)

    @contextlib.contextmanager
    def parked(self, port: int) -> Iterator[Saved]:
        """Nothing passes the link meanwhile, as a checkpoint needs. Thaws at the end.

        A restore will keep the connection from this port inside, and close all others.
        """
        try:
            try:
                raw = self._link.park(_PARKING_SECONDS)
            except TimeoutError:
                raise FirsthandError(
                    f"the sandbox did not pause within {_PARKING_SECONDS} seconds"
                ) from None
            yield Saved(
                monitor=self.runsc.identity(),
                mounts=self._spec.mounts,
                policy=self._policy,
                streams=self._streams.kinds,
                interactive=raw,
                unfinished=self._frames.unfinished,
                port=port,
                connection=self._channels.get(port, 0),
            )
        finally:
            self.thaw()
            self._link.unpark()

    def freeze(self) -> None:
        """Stops every process inside, which none of them can tell."""
        with self._freezing:
            self.frozen = True
            try:
                self.runsc.do("pause")
            except FirsthandError:
                self.frozen = False
                raise

    def thaw(self) -> None:
        with self._freezing:
            if self.frozen and not self._killed:
                try:
                    self.runsc.do("resume")
                except FirsthandError as error:
                    self._failure = f"runsc could not resume the sandbox: {error.cause}"
                    self.kill()  # or it would hang for ever
            self.frozen = False

    def save(self, folder: Path) -> None:
        """While parked and frozen."""
        options = "--leave-running", "--compression=none", f"--image-path={folder}"
        with self._freezing:
            self.runsc.do("checkpoint", *options)

    def said(self) -> str:
        """Why gVisor itself ended, if it did."""
        return self._failure or self._link.failure or self.runsc.complaint()

    def _check(self, saved: Saved) -> None:
        if saved.monitor != self.runsc.identity():
            raise NotRestored("it was made by another build of runsc")
        if saved.policy != self._policy:
            raise NotRestored("the fork's policy has other rules than the checkpoint's")
        if differing := set(saved.mounts) ^ set(self._spec.mounts):
            raise NotRestored(f"only one of the two runs has the mount {min(differing)}")

    def _explain(self, error: OSError) -> FirsthandError:
        if not isinstance(error, BrokenPipeError):
            return FirsthandError(f"can't mount a socket inside gVisor: {error.strerror}")
        self.wait()
        said = self.said() or "it ended without a word"
        if "bwrap: " in said:
            return diagnosis.explain(said)
        if self._image:
            return NotRestored(f"runsc could not restore it: {said}")
        return FirsthandError(
            f"runsc could not start the sandbox: {said}", f"{runsc.GET_ONE} Nothing was run."
        )
