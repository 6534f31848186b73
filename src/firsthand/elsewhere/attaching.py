"""Records what someone else launched, until it ends or firsthand is told to leave.

Nothing here signals, stops, moves or holds back the target, and nothing that the target needs
lives in this process. Where the recorder falls behind, the run gets a gap.

The agent is the oldest process with a known profile, or else the first; one that starts later is an
unknown program. Processes that start before the first request seen count as the agent's. A process
that ends just as attaching begins can be recorded with no program.
"""

import os
import signal
from collections.abc import Callable
from contextlib import closing

from firsthand.agents import known
from firsthand.elsewhere import from_gateway
from firsthand.elsewhere.attached import Attached
from firsthand.elsewhere.from_openssl import FromOpenssl
from firsthand.elsewhere.from_transcript import FromTranscript
from firsthand.elsewhere.root import Root
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Target
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.model.options import check_name
from firsthand.recorder.recording import Recording


def attach(
    store: Store,
    pid: int | None,
    cgroup: str | None,
    begun: Callable[[str, str], None],
    *,
    model_from: str | None = None,
    name: str = "",
    signing_key: str = "",
) -> str:
    """Call it on the main thread. `begun` gets the run's id, and words on its model traffic."""
    check_name(name)
    if os.geteuid():
        raise FirsthandError(
            "attach needs root, for eBPF",
            "Use sudo. With no root, start the agent with `firsthand run`, or `firsthand import` "
            "its transcript.",
        )
    target, recording = Target(pid, cgroup), Recording(store, signing_key, ran_elsewhere=True)
    with (
        closing(Root(target.agent.thread)) as root,
        closing(_choose(model_from, store, target, root)) as source,
    ):
        attached = Attached(
            recording, target, root, source, name=name, needs_source=bool(model_from), begun=begun
        )
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda *_: attached.stop())
        recording.run(attached)
    if recording.ledger.failure:
        raise recording.ledger.failure
    return recording.id


def _choose(asked: str | None, store: Store, target: Target, root: Root) -> Source:
    if asked in (None, "gateway"):
        ports = from_gateway.running(store.path)
        meant = sorted(from_gateway.pointed_to(target, root).intersection(ports)) if ports else []
        if meant or (asked and ports):
            return from_gateway.FromGateway(store.path, (meant or ports)[0])
        if asked:
            raise from_gateway.missing(store.path)
    if asked != "openssl" and target.profile.transcript:
        return FromTranscript(target, root)
    if asked == "transcript":
        titles = " nor ".join(each.title for each in known.profiles() if each.transcript)
        raise FirsthandError(
            f"neither {titles} is running in {target.words}",
            "firsthand reads no other agent's transcript. Leave --model-from out.",
        )
    return FromOpenssl(target)
