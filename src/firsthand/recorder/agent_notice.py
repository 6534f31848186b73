"""The part that says when a script is taken for an agent, and when one should have been."""

from collections.abc import Iterable

from firsthand import agents, text
from firsthand.model.events import Event
from firsthand.model.events.kernel import Exec
from firsthand.model.spec import RunSpec
from firsthand.recorder.part import Part
from firsthand.recorder.recording import say


class AgentNotice(Part):
    def __init__(self, spec: RunSpec, profile: agents.Profile) -> None:
        self._profile, self._home = profile, spec.home
        self._is_open = not (spec.agent or spec.parent)  # nobody has said which agent it is
        self._is_looking = self._is_open and not profile.name
        self._names = agents.of_all(lambda agent: agent.programs)
        self._met: agents.Profile | None = None

    def prepare(self) -> None:
        if self._is_open and (through := self._profile.started_by):
            say(
                f"{text.from_os(through)} starts {self._profile.title}, so it gets that agent's "
                f"settings, conversations and use of its login; --agent {agents.NONE} prevents it"
            )
        if options := ", ".join(map(text.from_os, self._profile.unfollowed)):
            say(
                f"what {text.from_os(self._profile.started_by)} gives to {options} is not brought "
                "in or checked, since that script is not your own; type the option yourself"
            )

    def observe(self, events: Iterable[Event]) -> None:
        for event in events if self._is_looking else ():
            if type(event) is Exec and not event.errno:
                start = " ".join([event.script, *event.argv[:2]])
                if any(name in start for name in self._names):
                    met = agents.recognise([event.script] if event.script else event.argv)
                    path = text.to_os(event.script or event.exe)
                    if met.name and (not met.identity or met.identity.fits(path, self._home)):
                        self._met, self._is_looking = met, False
                        return

    def summary(self) -> list[str]:
        if not (met := self._met):
            return []
        return [
            f"{met.title} started inside, without your settings or login for it; "
            f"--agent {met.name} gives it them"
        ]
