"""The sensor that needs no privilege: the program in native/supervisor sees and judges syscalls."""

from firsthand.sensors.channel import Channel


class Supervisor:
    name = "supervisor"
    caveats = ()
    held = None

    def __init__(self) -> None:
        self.channel = self.enforcer = Channel(self.name)
        self.sync = self.channel.sync
        self.switches: dict[str, bool] = {}

    def descriptors(self) -> dict[str, int]:
        return {}

    def follow(self, first: int, limited: bool) -> None:
        """The program traces what it has started."""

    def enter(self) -> None:
        pass

    def close(self) -> None:
        pass
