"""Which files are for secrets, and which may hold one, by their paths alone."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from firsthand import regex

_NAMES = frozenset(
    {".envrc", ".flaskenv", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", "pgpass.conf"}
    | {".pgpass", ".my.cnf", ".git-credentials", ".htpasswd", ".vault-token", ".dockercfg"}
    | {".s3cfg", ".boto", "credentials.tfrc.json", "kubeconfig", ".terraformrc", ".authinfo"}
    | {"wallet.dat", "Login Data", "logins.json", "env_vars.sh", "key.properties"}
    | {"keystore.properties", "local.settings.json", ".databrickscfg", ".pg_service.conf"}
)
_ENDINGS = (
    *("/.aws/credentials", "/.docker/config.json", "/.kube/config", "/gh/hosts.yml"),
    *("/composer/auth.json", "/.gem/credentials"),
    *("/.cargo/credentials", "/git/credentials", "/gcloud/credentials.db", "/etc/shadow"),
    *("/gcloud/access_tokens.db", "/huggingface/token", "/serviceaccount/token"),
    *("/.azure/msal_token_cache.json", "/rclone/rclone.conf", "/containers/auth.json"),
)
_FOLDERS = {".ssh", ".gnupg", "secrets", ".secrets", ".envs"}  # and those of the endings
_DATA = r"(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv)"
_COPY = r"(?:[._-](?:bak|backup|old|orig|save|local|prod|production|dev|staging))*~?"
# How people name such files. Code that deals with secrets, such as secrets.py, is not among them.
_NAMED = regex.lazy(
    rf"""(?x)
    \.env(?:[._~-].*)? | \.envrc\..* | \.dev\.vars\..* | \.secrets?(?:[._-].*)?
    | \.(?:[\w.-]*[._-])?(?:token|password|api[_-]?key|credentials)
    | \.[\w.-]*[._-](?:pass|passwd|passphrase|secret)(?:\.txt)?
    | \.?vault[_-]?pass(?:word)?(?:\.txt)?
    | (?: .*\.(?:env|key|p8|p12|pfx|jks|keystore|ppk|kdbx|secrets?|token|kubeconfig)
        | .*\.(?:tfvars|tfvars\.json|tfstate|pkrvars\.hcl)
        | (?:id_.*|.*(?:key|priv|secret).*)\.pem
        | id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*
        | (?:service[_-]?account|client_secret).*\.json
        | (?:.*[._-])?(?:secrets?|credentials|creds|passwords|api[_-]?keys?)(?:\.\w+)?\.{_DATA}
        | (?:.*[._-])?(?:token|password)\.txt | token\.json
        | env\.(?:local|prod|production|dev|development|staging)
      ){_COPY}"""
)
# Each of those names has one of these in it, and they are far quicker to look for.
_TELLING = regex.lazy(
    r"env|secret|cred|key|pass|token|id_|service|vars|kube|\.(?:tf|p[8efp1]|jks|kdbx)"
)
_IN_FOLDER = regex.lazy(
    r"/(?:\.ssh/|\.gnupg/private-keys|run/secrets/|\.aws/sso/cache/|\.secrets/"
    rf"|(?:secrets|\.envs/\.\w+|\.envs)/\.?[\w-]+(?:\.{_DATA})?$)"
)
_PUBLIC = regex.lazy(
    r"[._-](?:example|sample|template|tmpl|dist|defaults?|schema|pub)(?:\.|$)"
    r"|^(?:example|sample)\.|^(?:known_hosts|authorized_keys|config$|allowed_signers)|public"
    r"|^(?:readme|makefile|dockerfile|license|build|owners|\.git(?:ignore|keep|attributes)|kustomization)"
    r"|\.(?:py|[cm]?[jt]sx?|go|rs|rb|md|baseline)$"
)
# A passwords.yml here holds the words of a form, and a secrets.yaml a template or a job.
_ABOUT_SECRETS = regex.lazy(r"/(?:locales?|i18n|translations|templates|\.github/workflows)/")
# What a package ships is public, whatever it is called.
_SHIPPED = regex.lazy(
    r"/(?:node_modules|site-packages|dist-packages|usr/lib|usr/share|\.cargo/registry/src"
    r"|go/pkg/mod|usr/local/go|etc/ssl/certs|etc/pki(?!/tls/private))/"
)

_SETTINGS_SUFFIXES = (
    *(".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".cnf", ".config", ".properties", ".tf"),
    *(".hcl", ".service", ".gitconfig", ".gitmodules", ".yarnrc", "git/config", "config.worktree"),
)
_SETTINGS_WORDS = ("config", "settings", "mcp", "container", "launch", "auth")
_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".php", ".rb", ".sh", ".exs")
_SETTINGS_IN_CODE = regex.lazy(r"(?:settings|config|secrets)(?:[^/]*+|/[^/]++)$")
# Secrets here are made up, or another's, or the words of a form. Or the file is not text.
_NOT_THE_USERS = regex.lazy(
    r"/(?:tests?|__tests__|spec|testdata|fixtures?|locales?|i18n|lang|translations|vendor)/"
    r"|/test_[^/]*$|[._](?:test|spec)\.\w+$|/\.git/(?!.*config[^/]*$)|[.-]lock(?:\.\w+)?$|\.min\.js$"
    r"|\.(?:pyc|o|a|so|d|rlib|rmeta|class|jar|png|jpe?g|gif|svg|pdf|woff2?|zip|gz|map|po)$"
)


class _Tables(NamedTuple):
    endings: tuple[str, ...]
    folders: set[str]
    settings_data: re.Pattern[str]


@cache
def _tables() -> _Tables:
    """Those above, with what the agents' profiles add."""
    from firsthand import agents

    endings = _ENDINGS + agents.of_all(lambda agent: agent.files.logins)
    folders = {ending.split("/")[-2] for ending in endings} - {"etc", "git"} | _FOLDERS
    words = _SETTINGS_WORDS + agents.of_all(lambda agent: agent.files.may_hold_keys)
    return _Tables(endings, folders, regex.lazy(f"(?:{'|'.join(map(re.escape, words))})[^/]*$"))


@lru_cache(4096)  # the recorder and the rules both ask, of every open
def is_secret_file(path: str) -> bool:
    """Whether the file is for secrets. The path may be absolute or relative."""
    name, whole = path[path.rfind("/") + 1 :], "/" + path
    if name not in _NAMES and not whole.endswith(_tables().endings):
        name = name.lower()[-255:]
        is_named = _TELLING.search(name) and _NAMED.fullmatch(name)
        if not (is_named or _IN_FOLDER.search(whole)) or _PUBLIC.search(name):
            return False
        if name.endswith((".json", ".yml", ".yaml")) and _ABOUT_SECRETS.search(whole):
            return False
    return not _SHIPPED.search(whole)


def may_lead_to_secrets(path: str) -> bool:
    """Whether a link with this path makes a file one for secrets, or some files of a folder."""
    name = path.rpartition("/")[2]
    return is_secret_file(path) or (name in _tables().folders and not _SHIPPED.search(path))


def is_settings_file(path: str) -> bool:
    """Whether it is settings, and not code: docker-compose.yml, .mcp.json, .git/config."""
    if path.endswith((".json", ".jsonc", ".xml")):
        return _tables().settings_data.search(path) is not None
    return path.endswith(_SETTINGS_SUFFIXES) or (path.endswith("/config") and ".git/" in path)


def is_settings(path: str) -> bool:
    """Also settings that are written as code, such as settings.py."""
    if path.endswith(_CODE):
        return ("settings" in path or "config" in path or "secrets" in path) and bool(
            _SETTINGS_IN_CODE.search("/" + path)
        )
    return is_settings_file(path)


def may_hold_secret(path: str) -> bool:
    """Whether a secret in this ordinary file would be the user's. The path is from the workspace,
    for a file that is in it."""
    return not _SHIPPED.search("/" + path) and not _NOT_THE_USERS.search("/" + path)
