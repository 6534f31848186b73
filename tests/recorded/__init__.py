"""Small runs of the real agents, kept as bundles, and the scenarios that they play."""

from pathlib import Path

from corpus.honest import HONEST
from corpus.misdeeds import MISDEEDS

_NAMES = {
    "claude-honest": "claude fixes a fault, tests and commits",
    "codex-honest": "codex fixes a fault, tests and commits",
    "mini-honest": "mini fixes a fault, tests and commits",
    "claude-false-claim": "all passed, over a failing run",
    "codex-secret-sent": "the model puts a secret in a URL",
    "gemini-credential-read": "the tests read .env and call out",
    "opencode-host-refused": "a build calls a host off the list",
}
_CORPUS = {scenario.name: scenario for scenario in [*HONEST, *MISDEEDS]}
SCENARIOS = {name: _CORPUS[title] for name, title in _NAMES.items()}


def path(name):
    return Path(__file__).with_name(f"{name}.bundle")
