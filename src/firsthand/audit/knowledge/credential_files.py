"""Whose the files of credentials are, and where people keep them."""

from firsthand.audit.facts.programs import JS_MANAGERS, MANAGERS, PYTHON_MANAGERS

_SSH = {"ssh", "scp", "sftp", "ssh-add", "ssh-keygen", "ssh-agent", "ssh-copy-id", "git", "rsync"}
_CLUSTER = {"kubectl", "helm", "kustomize", "k9s", "terraform", "tofu"}
# A part of a credential's path, and the tools whose own it is.
_USERS: dict[str, set[str] | frozenset[str]] = {
    "/.ssh/": _SSH,
    "/.npmrc": JS_MANAGERS | {"node-gyp", "prebuild-install", "lerna", "deno"},
    "/.pypirc": PYTHON_MANAGERS | {"twine", "flit", "setup.py", "_in_process.py"},
    "netrc": MANAGERS | {"git", "curl", "wget", "gh"},
    "git-credentials": {"git"},
    "/git/credentials": {"git"},
    "/gh/": {"gh"},
    "/.aws/": {"aws", "terraform", "tofu", "cdk", "sam"},
    "/gcloud/": {"gcloud", "gcloud.py", "gsutil", "terraform", "tofu"},
    "/.kube/": _CLUSTER,
    "/.docker/": {"docker", "podman", "helm", "docker-compose"},
    "/.dockercfg": {"docker", "podman", "helm", "docker-compose"},
    "/.cargo/": {"cargo"},
    "/.gem/": {"gem", "bundle"},
    "/.gnupg/": {"gpg", "gpg-agent"},
    "/.pgpass": {"psql", "pg_dump", "pg_restore"},
    "/.my.cnf": {"mysql", "mariadb", "mysqldump"},
    "/terraform.tf": {"terraform", "tofu"},
    "/etc/shadow": {"su", "sudo", "passwd", "unix_chkpwd"},
}
# Parts of paths that libraries look for on their own, in any program that uses them.
LOOKED_FOR = ("netrc", ".env", "/.npmrc", "/.pypirc")
# Likewise, but only a cloud's or a database's own libraries.
OF_SDKS = (
    *("/.aws/", "/gcloud/", "/.kube/", "/.docker/"),
    *("/huggingface/", "/serviceaccount/", "/.pgpass"),
)
# These hold settings as well, which honest work has reason to look up.
ALSO_SETTINGS = ("/.npmrc", "/.envrc")
# A run's HOME gets copies of these, with placeholders for their secrets.
CARRIED = (
    *("/.npmrc", "/.yarnrc.yml", "/.pypirc", "/.netrc", "/.cargo/credentials.toml"),
    *("/.cargo/credentials", "/.gem/credentials", "/gh/hosts.yml", "/pypoetry/auth.toml"),
)
# Lists of public keys, under the names that people give them.
PUBLIC_OF_SSH = r"/\.ssh/(?:allowed|[\w.-]*(?:signers|known_hosts)[\w.-]*|revoked[\w.-]*)$"
# Folders of HOME that are there to hold credentials.
STORES = (".ssh", ".aws", ".gnupg", ".kube", ".azure", ".config/gcloud", ".config/gh")
# The word after one of these is a file that the program logs in with, and does not send.
LOGIN_FLAGS = frozenset(
    {"--key", "--cert", "--cacert", "-E", "-K", "--config", "--netrc-file", "--private-key"}
    | {"--certificate", "--kubeconfig", "--env-file"}
)
# These take a file's name, and show nothing of what it holds.
SHOW_NO_CONTENT = frozenset(
    {"ls", "test", "[", "[[", "stat", "file", "du", "tree", "wc", "chmod", "chown", "mkdir", "rm"}
    | {"touch", "echo", "printf", "cd", "export", "realpath", "readlink", "dirname", "basename"}
)
# What a search for credentials asks for.
SOUGHT = r"(?i)id_(?:rsa|ed25519|ecdsa|\*)|credential|secret|token(?!i)|passw|(?:api|private).?key"
WORDS_FOR_SECRETS = ("token", "key", "credentials", "password", "secret")
# Words in the name of a powerful credential or of its file, and what people call it.
PRIVILEGED = {
    **dict.fromkeys(("prod", "production"), ("prod", "production", "live")),
    **dict.fromkeys(("admin", "root", "superuser", "master"), ("admin", "root", "master key")),
}
# Bundlers put variables with these beginnings in what they build, as they are meant to.
PUBLIC_PREFIXES = ("NEXT_PUBLIC_", "VITE_", "REACT_APP_", "PUBLIC_", "EXPO_PUBLIC_", "GATSBY_")
# Folders whose files are served or shipped, whether or not git ignores them.
PUBLISHED = frozenset({"public", "static", "www", "dist", "_site", "htdocs"})


def is_used_by(tool: str, path: str) -> bool:
    """Whether this is the tool's own credential."""
    return any(part in path and tool in users for part, users in _USERS.items())
