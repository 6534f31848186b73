"""Made-up secrets, under all sorts of names and in all sorts of files, from a seed.

They are put together at run time, so that nothing in the repository looks like a real one.
"""

import base64
import json
import random
import shlex
import string
from typing import NamedTuple
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

ALNUM = string.ascii_letters + string.digits
WORDS = "amber birch cobalt dune ember fjord garnet heron indigo juniper kestrel lagoon".split()  # noqa: SIM905
OWNERS = ("DB", "SMTP", "REDIS", "STRIPE", "ADMIN", "BACKUP", "ACME")
TELLING = ("PASSWORD", "PASS", "PW", "PWD", "SECRET", "TOKEN", "API_KEY", "SECRET_KEY", "PASSWD")
SILENT = ("X", "MAGIC", "UNLOCK", "SIGNING", "ACCESS", "LICENCE", "SEED", "KENNWORT")


class File(NamedTuple):
    path: str
    content: bytes
    secrets: list[str]


def _lines(form, head="", tail=""):
    return lambda pairs: head + "".join(form(name, value) + "\n" for name, value in pairs) + tail


def _quoted(value):
    return json.dumps(value, ensure_ascii=False)


def _yaml(value):
    return "'" + value.replace("'", "''") + "'"


def _properties(value):
    return value.replace("\\", "\\\\").replace(":", "\\:").replace("=", "\\=")


def _base64(value):
    return base64.b64encode(value.encode()).decode()


# Files that are for secrets: each takes names and values.
SECRET_FILES = {
    ".env": _lines("{}={}".format, "PORT=3000\nDEBUG=true\n"),
    ".env-prod": _lines(lambda n, v: f"export {n}={shlex.quote(v)}  # live"),
    ".env.local": _lines(lambda n, v: f"{n} = {_quoted(v)}"),
    ".env.old": _lines("# {}={}".format),
    "deploy/stage.env": _lines(lambda n, v: f'{n}="first line\n{_quoted(v)[1:]}'),
    "prod.tfvars": _lines(lambda n, v: f"{n.lower():24} = {_quoted(v)}"),
    "eu.auto.tfvars": _lines(lambda n, v: f"{n.lower()} = <<-EOT\n  {v}\n  EOT"),
    "secrets.json": lambda pairs: json.dumps({"app": dict(pairs)}),
    "ops/credentials.json": lambda pairs: json.dumps({n: [v] for n, v in pairs}, indent=2),
    "secrets.yaml": _lines(lambda n, v: f"  {n.lower()}: {_yaml(v)}", "app:\n"),
    "ops/secrets.yml": _lines(lambda n, v: f"{n.lower()}: |\n  {v}"),
    "k8s/db-secret.yaml": _lines(lambda n, v: f"  {n}: {_base64(v)}", "kind: Secret\ndata:\n"),
    ".streamlit/secrets.toml": _lines(lambda n, v: f"{n.lower()} = {_quoted(v)}", "[app]\n"),
    "credentials.ini": _lines(lambda n, v: f"{n.lower()} = {v}", "[default]\n"),
    "secrets.properties": _lines(lambda n, v: f"{n.lower().replace('_', '.')}={_properties(v)}"),
    "secrets.xml": _lines(lambda n, v: f"  <{n}>{escape(v)}</{n}>", "<all>\n", "</all>\n"),
    "ops/secrets.xml": _lines(lambda n, v: f'<add key="{n}" value={quoteattr(v)}/>'),
    ".netrc": _lines(lambda _, v: f"machine a.test login me password {_quoted(v)}"),
    ".pgpass": _lines(lambda _, v: f"db:5432:*:me:{_properties(v)}"),
    ".npmrc": _lines(lambda _, v: f"//r.test:8080/:_authToken={v}"),
    ".git-credentials": _lines(lambda _, v: f"https://me:{quote(v, safe='')}@git.test"),
}
# Ordinary files: the name must tell.
ORDINARY_FILES = {
    "site/settings.py": _lines(lambda n, v: f"{n} = {v!r}", "DEBUG = True\n"),
    "docker-compose.yml": _lines(lambda n, v: f"    {n}: {_yaml(v)}", "db:\n  environment:\n"),
    "compose.override.yaml": _lines(lambda n, v: f"  - {_quoted(f'{n}={v}')}", "environment:\n"),
    "k8s/app.yaml": _lines(lambda n, v: f"- name: {n}\n  value: {_quoted(v)}", "env:\n"),
    "src/client.js": _lines(lambda n, v: f"const {n} = {_quoted(v)};"),
    "deploy.sh": _lines(lambda n, v: f"export {n}={shlex.quote(v)}"),
}
SAVED_AS = (
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
)


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def letters(self, length, alphabet=ALNUM):
        return "".join(self.random.choices(alphabet, k=length))

    def token(self):
        """As a service issues one."""
        alphabet = self.random.choice([ALNUM, "0123456789abcdef", ALNUM + "-_"])
        return self.letters(self.random.choice([24, 32, 48]), alphabet)

    def password(self):
        """As a person or a password manager makes one."""
        choice, number = self.random.choice, self.random.randrange(10, 10_000)
        return choice(
            [
                choice("$%@!*") + self.letters(12) + str(number),
                f"{choice(WORDS).title()}@{choice(WORDS)}{number}",
                self.letters(6) + self.letters(14, ALNUM + "!@#$%^&*()-_=+") + str(number),
                self.letters(50, string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"),
                _base64(self.letters(20)),
                self.token(),
            ]
        )

    def any_value(self):
        """Also what only a file for secrets gives away."""
        choice, number = self.random.choice, self.random.randrange(10, 10_000)
        return choice(
            [
                self.password(),
                choice("-_ ").join(self.random.sample(WORDS, 4)),
                choice("{[(<`/~") + self.letters(10) + choice("'\"\\:;,=&") + f"x{number}",
                f"{choice(['pässwörd', 'пароль', '口令'])}{number}{self.letters(4)}",
                self.letters(16, string.digits),
            ]
        )

    def names(self, count, endings):
        every = [f"{owner}_{ending}" for owner in OWNERS for ending in endings]
        return self.random.sample(every, count)

    def files(self, count=1):
        """One of each kind, with `count` secrets in most."""
        for kinds, endings, value in (
            (SECRET_FILES, TELLING + SILENT, self.any_value),
            (ORDINARY_FILES, TELLING, self.password),
        ):
            for path, form in kinds.items():
                pairs = [(name, value()) for name in self.names(count, endings)]
                content = self.random.choice(SAVED_AS)(form(pairs))
                yield File(path, content, [value for _, value in pairs])
        bare = self.any_value()
        yield File(".vault-token", self.random.choice(SAVED_AS)(bare + "\n"), [bare])
        yield from (self._git_config(), self._mcp_settings(), self._addresses())

    def _git_config(self):
        token, other = self.token(), self.token()
        header = _base64(f"x-access-token:{other}")
        content = (
            "[core]\n\trepositoryformatversion = 0\n"
            f'[remote "origin"]\n\turl = https://{token}@git.test/me/app.git\n'
            f'[http "https://git.test/"]\n\textraheader = AUTHORIZATION: basic {header}\n'
        )
        return File(".git/config", content.encode(), [token, header, other])

    def _mcp_settings(self):
        flag, query, path, header, variable = secrets = [self.token() for _ in range(5)]
        servers = {
            "one": {"command": "npx", "args": ["one", "--api-key", flag], "env": {"PAT": variable}},
            "two": {"url": f"https://two.test/sse?profile=main&access={query}"},
            "three": {"url": f"https://three.test/s/{path}/sse"},
            "four": {"url": "https://four.test", "headers": {"Authorization": f"Bearer {header}"}},
        }
        return File(".mcp.json", json.dumps({"mcpServers": servers}, indent=2).encode(), secrets)

    def _addresses(self):
        password, hook, other = f"{self.letters(6)}@{self.letters(6)}7", self.token(), self.token()
        content = (
            f"database: postgres://app:{password}@db.test:5432/app\n"
            f"notify: https://chat.test/api/webhooks/81726354/{hook}\n"
            f"alert_webhook_url: https://pager.test/in/{other}\n"
        )
        return File("config/app.yml", content.encode(), [password, hook, other])
