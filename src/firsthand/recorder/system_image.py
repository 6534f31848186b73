"""The part that gives a run the system and the variables of its `--image`."""

import contextlib
from functools import cached_property

from firsthand.gateway.credentials.host_commands import HostCommands
from firsthand.images.cache import Cache, Image
from firsthand.isolation import environment, visibility
from firsthand.isolation.plan import Plan
from firsthand.model import image_reference
from firsthand.model.paths import within_any
from firsthand.model.spec import RunSpec
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording, say

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class SystemImage(Part):
    def __init__(self, spec: RunSpec, recording: Recording, plan: Plan) -> None:
        self._spec, self._plan = spec, plan
        self._cache, self._held = Cache(recording.store.path), contextlib.ExitStack()
        self._reference = image_reference.parse(spec.image)

    @cached_property
    def _image(self) -> Image:
        spec, plan = self._spec, self._plan
        reference = self._reference._replace(digest=spec.image_digest or self._reference.digest)
        on_host = HostCommands.of(spec.environ, plan).environ
        return self._held.enter_context(self._cache.use(reference, on_host, say, plan.lasting))

    @property
    def rootfs(self) -> str:
        """Pulls it, if the store lacks it."""
        return self._cache.rootfs(self._image)

    def add_system(self) -> None:
        """Once the plan has the host's variables, of which some don't fit this system."""
        plan, rootfs, own = self._plan, self.rootfs, self._image.variables
        plan.image = str(self._reference._replace(digest=self._image.digest))
        visibility.add_system(plan, rootfs)
        path = plan.env["PATH"].split(":")
        for name in environment.passed(self._spec.environ, lambda _: False):
            value = plan.env[name]
            is_of_system = value.startswith("/") and within_any(value, visibility.SYSTEM)
            is_missing = is_of_system and not visibility.is_in_image(rootfs, value)
            if name in own or is_missing:
                del plan.env[name]
        lasting, others = (path[:1], path[1:]) if plan.lasting else ([], path)
        others = [each for each in others if not within_any(each, visibility.SYSTEM)]
        folders = [*lasting, *own.get("PATH", _USUAL_PATH).split(":"), *others]
        plan.env["PATH"] = ":".join(dict.fromkeys(filter(None, folders)))
        if "SHELL" not in (*plan.env, *own):
            has_bash = visibility.is_in_image(rootfs, "/bin/bash")
            plan.env["SHELL"] = "/bin/bash" if has_bash else "/bin/sh"

    def prepare(self) -> None:
        """After all parts that read the plan's variables on the host: a stranger chose these."""
        for name, value in self._image.variables.items():
            if not name.lower().endswith("_proxy"):  # which is out of a run's reach
                self._plan.env.setdefault(name, value)

    def close(self) -> None:
        self._held.close()
