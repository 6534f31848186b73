"""The policy as the base branch has it.

It is fetched into a repository of its own. The checkout is the pull request's, and after an earlier
agent's run even its `.git` may be anyone's work.
"""

import base64
import posixpath
import subprocess
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.policy.locations import NAME

_TIMEOUT = 300


class Policy(NamedTuple):
    source: str  # in words
    content: bytes | None


def fetch(path: str, token: str, environ: Mapping[str, str]) -> Policy:
    """Outside a pull request, the base is the default branch. Only the usual file may be absent."""
    branch = environ.get("GITHUB_BASE_REF")
    ref, place = (f"refs/heads/{branch}", branch) if branch else ("HEAD", "the default branch")
    server = environ["GITHUB_SERVER_URL"]
    # By the environment, since any process can read another's arguments.
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    env = {
        **{name: value for name, value in environ.items() if not name.startswith("GIT_")},
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_CONFIG_COUNT": "1" if token else "0",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraHeader",
        "GIT_CONFIG_VALUE_0": f"Authorization: basic {login}",
    }
    with tempfile.TemporaryDirectory() as folder:

        def git(*words: str) -> bytes:
            try:
                done = subprocess.run(
                    ["git", *words], cwd=folder, env=env, capture_output=True, timeout=_TIMEOUT
                )
                if not done.returncode:
                    return done.stdout
                said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            except (OSError, subprocess.TimeoutExpired) as error:
                said = str(error)
            raise FirsthandError(
                f"can't read the policy from {place}: {said}",
                "The job needs git, and the permission `contents: read`. Nothing was run.",
            )

        git("init", "-q", "--bare")
        git("remote", "add", "origin", f"{server}/{environ['GITHUB_REPOSITORY']}")
        git("fetch", "-q", "--depth=1", "--filter=blob:none", "--no-tags", "origin", ref)
        commit = git("rev-parse", "FETCH_HEAD").decode().strip()
        place = f"{place} at {commit[:12]}"
        path = posixpath.normpath(path)
        for name in (path, NAME.replace("yaml", "yml")) if path == NAME else (path,):
            if entry := git("ls-tree", commit, "--", name).split():
                if not entry[0].startswith(b"100"):
                    raise FirsthandError(
                        f"{name} in {place} is a link or a folder",
                        "Give `policy` the path of the file itself. Nothing was run.",
                    )
                return Policy(f"{name} in {place}", git("cat-file", "blob", entry[2].decode()))
    if path != NAME:
        raise FirsthandError(
            f"{place} has no {path}",
            "Merge the policy first, or correct `policy`. Nothing was run.",
        )
    return Policy(f"none: {place} has no {NAME}", None)
