"""Which files are for secrets because a link gives them such a name, as `.env -> envs/dev` does.

Links are resolved name by name in the run's view. The host never follows one.
"""

import posixpath
from collections.abc import Callable

from firsthand.secrets import paths

MOST_LINKS = 1000
_MOST_HOPS = 40  # as in the kernel


class SecretLinks:
    def __init__(self, target_of: Callable[[str], str | None]) -> None:
        self._target_of = target_of
        self.leads: dict[str, tuple[str, ...]] = {}  # the names that links give to each place

    def add(self, links: list[str]) -> None:
        for _ in range(3):  # a linked folder may hold links
            before = dict(self.leads)
            for link in links:
                name = next(filter(paths.may_lead_to_secrets, self._names(link)), "")
                if name and len(self.leads) < MOST_LINKS and (place := self._resolved(link)):
                    known = self.leads.get(place, ())
                    if place != link and name not in known and len(known) < _MOST_HOPS:
                        self.leads[place] = (*known, name)
            if self.leads == before:
                break

    def secret_name(self, path: str) -> str:
        """The path by which the file is one for secrets: its own, a link's, or none."""
        if not self.leads:
            return path if paths.is_secret_file(path) else ""
        return next(filter(paths.is_secret_file, self._names(path)), "")

    def _names(self, path: str) -> list[str]:
        names, place = [path], path if self.leads else ""
        while place:
            names += [name + path[len(place) :] for name in self.leads.get(place, ())]
            place = place.rpartition("/")[0]
        return names

    def _resolved(self, path: str) -> str:
        """Empty if the links go round in a circle."""
        place, ahead, hops = "/", path.split("/")[::-1], 0
        while ahead:
            step = posixpath.normpath(posixpath.join(place, ahead.pop()))
            if (target := self._target_of(step)) is None:
                place = step
            elif (hops := hops + 1) > _MOST_HOPS:
                return ""
            else:
                place = "/" if target.startswith("/") else place
                ahead += target.split("/")[::-1]
        return place
