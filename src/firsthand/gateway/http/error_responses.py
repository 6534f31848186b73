"""The error responses that the gateway gives in a server's place.

Many clients save whatever body comes, under any status: `curl -o`, or a script that doesn't check.
So such a response has its words in its head, and breaks off before its body, which no client takes
for content.
"""

import re

from firsthand import agents
from firsthand.gateway.credentials.placeholders import Headers
from firsthand.gateway.http.messages import Body, Responder, Response

# How the User-Agent begins of clients that judge by the status. They get the words as a body too:
# some show only that, and some would try again after a break.
_HEED_STATUS = (
    *("pip/", "uv/", "poetry/", "pdm/", "twine/", "conda/", "mamba/", "micromamba/"),
    *("npm/", "pnpm/", "yarn/", "cargo", "rustup/", "git/", "git-lfs/", "debian apt-"),
    *("rubygems/", "ruby, rubygems/", "bundler/", "apache-maven/", "gradle/", "composer/", "nuget"),
    *("axios/", *agents.of_all(lambda agent: agent.user_agents)),
)


def heeds_status(user_agent: str) -> bool:
    return user_agent.lower().startswith(_HEED_STATUS)


def error_response(status: int, words: str, rule: str = "") -> Response:
    """The words are the reason phrase, which is all that many programs show. HTTP/2 has none."""
    body = words.encode(errors="replace") + b"\n"
    headers: Headers = [("X-Firsthand-Refused", _ascii(rule))] if rule else []
    headers += [
        ("X-Firsthand-Error", _ascii(words)),
        ("Content-Type", "text/plain; charset=utf-8"),
        ("Content-Length", str(len(body))),
    ]
    return Response(status=status, reason=_ascii(words), headers=headers, body=Body(body))


async def send_error(responder: Responder, response: Response, whole: bool) -> None:
    if not whole:
        return await responder.break_off(response)
    responder.start(response)
    await responder.send(response.body.data)
    return await responder.end([])


def _ascii(words: str) -> str:
    return re.sub(r"[^ -~]", "?", words)[:1000].strip()
