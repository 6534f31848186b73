"""The OAuth logins of a run's MCP servers, and the saving of those that are made inside.

The gateway has a new login's tokens, but only the agent knows the rest of its entry. So the entry
is taken from the run's file, once the agent has written it there with the placeholders.
"""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from firsthand.agents.state import Login, McpTokens, entries, read, string, table
from firsthand.gateway.credentials.logins import HeldLogin, server_place
from firsthand.gateway.credentials.placeholders import MARK, Secrets

MOST_NEW = 64
_LOCK_SECONDS = 60


class NewLogin(NamedTuple):
    held: HeldLogin
    token_url: str
    issuer: str


class McpLogins:
    def __init__(
        self, file: McpTokens, logins: list[HeldLogin], secrets: Secrets, key: bytes, replace: bool
    ) -> None:
        """With `replace`, a new login is saved even over one that still works."""
        self.file, self._secrets, self._key, self._replace = file, secrets, key, replace
        self.logins = [held for held in logins if held.login.mcp]
        # Reads the run's copy of the file. None if the run has the user's own.
        self.read_inside: Callable[[], bytes] | None = None
        # The servers that asked for a login, each with where it said that it is described.
        self.challenges: dict[str, str] = {}
        self.token_urls: dict[tuple[str, str], dict[str, str]] = {}  # by server and known issuer
        self.unsaved: list[NewLogin] = []
        self.lines: list[str] = []  # for the end of the run
        self.made = 0

    def begin(self, server: str, token_url: str, issuer: str) -> NewLogin:
        self.made += 1
        login = Login(
            path=self.file.path,
            endpoint=server,
            access=(f"new token {self.made}",),
            refresh=(f"new refresh token {self.made}",),
            token_url=token_url,
            issuer=issuer,
            mcp=True,
        )
        held = HeldLogin(login, self._secrets, self._key, in_memory=True)
        self.logins.append(held)
        self.unsaved.append(new := NewLogin(held, token_url, issuer))
        return new

    def finish(self) -> None:
        """Once the gateway has stopped."""
        for new in list(self.unsaved):
            deadline = time.monotonic() + _LOCK_SECONDS
            while (lock := new.held.try_lock()) is None and time.monotonic() < deadline:
                time.sleep(0.02)
            if lock is not None:
                try:
                    self.save(new)
                finally:
                    os.close(lock)
            if new in self.unsaved and new.held.present:
                self._tell(new, f"was not saved: no entry in {self.file.path.name} has it")

    def save(self, new: NewLogin) -> None:
        """Under the lock. Does nothing while the agent has not written the login's entry."""
        assert self.read_inside
        file = self.file
        inside = table(entries(self.read_inside(), file.listed_by), *file.under)
        for key in inside:
            entry = table(inside, key)
            server = string(entry, file.server)
            if new.held.stands_for("access", string(entry, file.access)) and _covers(new, server):
                self.unsaved.remove(new)
                try:
                    self._tell(new, self._write(new, key, entry))
                except OSError as error:
                    self._tell(new, f"could not be saved in {file.path} ({error.strerror})")
                return

    def _write(self, new: NewLogin, key: str, entry: dict[str, object]) -> str:
        file = self.file
        content = read(file.path)
        document = entries(content, file.listed_by)
        if content.strip() not in (b"", b"{}", b"[]") and not document:
            return f"was not saved, since {file.path} can't be read"
        old = table(document, *file.under, key)
        # The workload may have logged in to an account of its own choosing.
        if not self._replace and self._works(file.login(key, old), old):
            return f"was not saved over your own in {file.path}; --save-settings does that"
        # Nor is its word taken for where tokens are to be sent in future.
        entry = {name: value for name, value in entry.items() if name not in file.caches}
        for pointer, value in ((file.token_url, new.token_url), (file.issuer, new.issuer)):
            if string(entry, pointer):
                table(entry, *pointer[:-1])[pointer[-1]] = value
        if string(entry, secret := file.client_secret).endswith(MARK):
            table(entry, *secret[:-1])[secret[-1]] = string(old, secret)
        holder = document
        for name in file.under:
            holder[name] = table(holder, name)
            holder = holder[name]
        holder[key] = entry
        new.held.move(file.login(key, entry), document)
        return f"is saved in {file.path}"

    def _works(self, login: Login, entry: dict[str, object]) -> bool:
        if not (string(entry, self.file.access) or string(entry, self.file.refresh)):
            return False
        same = (held for held in self.logins if held.login.access == login.access)
        return not any(held.rejected for held in same)

    def _tell(self, new: NewLogin, words: str) -> None:
        self.lines.append(f"the new login to {new.held.login.endpoint.partition('?')[0]} {words}")


def _covers(new: NewLogin, server: str) -> bool:
    """Whether an entry's server is one that the new token is good for."""
    if not (place := server_place(server)):
        return False
    rule, tls = place
    path = rule.path.removesuffix("/**") or "/"
    return new.held.held["access"].belongs(rule.host, rule.port, tls, path)
