"""Makes a run behave as one job of the user's shell: signals, suspension and the terminal."""

import signal
import threading
from types import FrameType

from firsthand.isolation.terminal import Terminal
from firsthand.recorder.recording import Recording

_FORWARDED = ("SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTSTP", "SIGTERM", "SIGHUP")
# Whoever sends these wants the run gone, and will kill the recorder next, before it can seal.
_FINAL = ("SIGTERM", "SIGHUP")
GRACE_SECONDS = 5


class Job:
    """Made and closed on the main thread."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.terminal = Terminal.if_any()
        self._asked_to_stop = False
        self._last_call: threading.Timer | None = None

    def start(self) -> None:
        for name in _FORWARDED:
            number = signal.Signals[name]
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._forward)
        if terminal := self.terminal:
            signal.signal(signal.SIGWINCH, lambda *_: self._resize())
            signal.signal(signal.SIGCONT, lambda *_: self._take())
            terminal.start()

    def stopped(self) -> None:
        """The command was suspended. With no shell to bring it back, the recorder stays awake."""
        if self.terminal or self._asked_to_stop:
            self._asked_to_stop = False
            threading.Thread(target=self._suspend, daemon=True).start()

    def close(self, killed: bool) -> None:
        if self._last_call:
            self._last_call.cancel()
        if terminal := self.terminal:
            self.terminal = None
            signal.signal(signal.SIGWINCH, signal.SIG_DFL)
            signal.signal(signal.SIGCONT, signal.SIG_DFL)
            terminal.close(killed)

    def _resize(self) -> None:
        if self.terminal:
            self.terminal.resize()
        if box := self._recording.box:  # a signal's handler must wait for no lock
            threading.Thread(target=box.resize, daemon=True).start()

    def _take(self) -> None:
        if self.terminal:
            self.terminal.take()
        self._resize()

    def _forward(self, number: int, _: FrameType | None) -> None:
        self._asked_to_stop = number == signal.SIGTSTP
        self._recording.sensor.signal(number)
        if signal.Signals(number).name in _FINAL and not self._last_call:
            self._last_call = threading.Timer(GRACE_SECONDS, self._recording.sensor.kill)
            self._last_call.daemon = True
            self._last_call.start()

    def _suspend(self) -> None:
        self._recording.ledger.flush()
        if self.terminal:
            self.terminal.give_back()
        # To this thread, so that it goes no further until the job is continued.
        signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
        if self.terminal:
            self.terminal.take()
        self._recording.sensor.signal(signal.SIGCONT)
