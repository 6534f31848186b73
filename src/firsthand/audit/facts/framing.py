"""Takes an agent's framing off a result. Output can look like framing, as `<builtin>` does, so what
a process really wrote goes through the same steps before the two are compared."""

import json
import re
from typing import NamedTuple

from firsthand import agents

_EXIT_CODES = (
    r"(?:error: )?(?:exit[ _]code|exit status)[:= ]+(-?\d{1,3})\s*$",
    *agents.of_all(lambda agent: agent.framing.exit_codes),
)
_EXIT_CODE = f"(?im)^(?:{'|'.join(_EXIT_CODES)})"
_ASIDE_TAGS = "|".join(agents.of_all(lambda agent: agent.framing.tags))
_ASIDE = rf"(?s)<({_ASIDE_TAGS})(?:\s[^<>\n]{{0,200}})?>.*?(?:</\1>|\Z)"
_TAG = r"</?[A-Za-z][\w:-]{0,64}+(?:\s[^<>\n]{0,400}+)?/?>"
_LABELS = r"(?im)^(?:[ \t]{0,8}(?:output|stdout|stderr|error):)+"
_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?)"
_AGENTS_LINE = (
    r"(?i)(?:exit[ _]code|exit status|duration)\b"
    r"|\[[A-Z][a-z]+ "  # a note of the agent's own, in brackets
    r"|.*(?:truncated|omitted|no output|\(empty\)|\(none\)|elided)|"
) + "|".join(agents.of_all(lambda agent: agent.framing.lines))


class Told(NamedTuple):
    exit_codes: list[int]  # all that it speaks of
    output: str


def told_in(result: str) -> Told:
    """A result is a JSON object, or else text with the exit code on a line of its own."""
    start = result.find("{")
    if 0 <= start < 200 and result.rstrip().endswith("}"):
        try:
            fields = json.loads(result[start:])
        except (ValueError, RecursionError):
            fields = {}
        fields |= meta if isinstance(meta := fields.get("metadata"), dict) else {}
        codes = [fields.get(key) for key in ("returncode", "exit_code", "exitCode")]
        parts = [fields.get(key) for key in ("output", "stdout", "stderr")]
        if any(isinstance(part, str) for part in parts) or any(type(c) is int for c in codes):
            output = "\n".join(part for part in parts if isinstance(part, str))
            return Told([code for code in codes if type(code) is int], output)
    return Told([int("".join(groups)) for groups in re.findall(_EXIT_CODE, result)], result)


def without_escapes(text: str) -> str:
    return re.sub(_ESCAPES, "", text)


def without_asides(text: str) -> str:
    """Less the elements that hold the agent's own words."""
    return re.sub(_ASIDE, "", text)


def unframed(text: str) -> str:
    """Less tags, whatever their names, and the labels that start a line."""
    import html

    return re.sub(_LABELS, "", re.sub(_TAG, "", html.unescape(without_escapes(text))))


def is_agents_line(line: str) -> bool:
    return bool(re.match(_AGENTS_LINE, line[:200]))
