"""Who ran a run, and where. All of it is as this machine and the environment state it."""

import base64
import os
import pwd
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from firsthand import regex, text

Read = Callable[[str], bytes | None]  # a file by its path from the root; None if there is none

_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
_SERVICE_ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount"
_CONTAINER = regex.lazy(
    r"(?:docker|containerd|crio|libpod|containers|pod[\w-]{36})[-/]([0-9a-f]{64})"
)
_POD = regex.lazy(r"pods?[-/_]?([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})")

# By the variable that marks it: each service's name, and templates over its other variables.
_CI = {
    "GITHUB_ACTIONS": {
        "ci": "github-actions",
        "ci_job": "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
        "ci_attempt": "{GITHUB_RUN_ATTEMPT}",
        "ci_job_name": "{GITHUB_JOB}",
        "ci_commit": "{GITHUB_SHA}",
        "ci_actor": "{GITHUB_ACTOR}",
    },
    "GITLAB_CI": {
        "ci": "gitlab-ci",
        "ci_job": "{CI_JOB_URL}",
        "ci_job_name": "{CI_JOB_NAME}",
        "ci_commit": "{CI_COMMIT_SHA}",
        "ci_actor": "{GITLAB_USER_LOGIN}",
    },
    "BUILDKITE": {
        "ci": "buildkite",
        "ci_job": "{BUILDKITE_BUILD_URL}#{BUILDKITE_JOB_ID}",
        "ci_commit": "{BUILDKITE_COMMIT}",
        "ci_actor": "{BUILDKITE_BUILD_CREATOR}",
    },
    "CIRCLECI": {
        "ci": "circleci",
        "ci_job": "{CIRCLE_BUILD_URL}",
        "ci_job_name": "{CIRCLE_JOB}",
        "ci_commit": "{CIRCLE_SHA1}",
        "ci_actor": "{CIRCLE_USERNAME}",
    },
    "TF_BUILD": {
        "ci": "azure-pipelines",
        "ci_job": "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECT}"
        "/_build/results?buildId={BUILD_BUILDID}",
        "ci_commit": "{BUILD_SOURCEVERSION}",
        "ci_actor": "{BUILD_REQUESTEDFOR}",
    },
    "JENKINS_URL": {
        "ci": "jenkins",
        "ci_job": "{BUILD_URL}",
        "ci_job_name": "{JOB_NAME}",
        "ci_commit": "{GIT_COMMIT}",
    },
    "CI": {"ci": "unknown"},
}


def describe(environ: Mapping[str, str], pid: int, root: Path = Path("/")) -> dict[str, str]:
    """`pid` is the workload's first process, as the host sees it. What is unknown is left out."""
    return _describe(environ, pid, os.getuid(), root, "self", lambda path: _content(root / path))


def describe_other(environ: Mapping[str, str], pid: int, thread: int, read: Read) -> dict[str, str]:
    """Of a process that firsthand did not start. `thread` is one of its living threads."""
    uid = os.stat(f"/proc/{thread}").st_uid
    return _describe(environ, thread, uid, Path("/"), str(thread), read) | {"pid": str(pid)}


def _describe(
    environ: Mapping[str, str], pid: int, uid: int, root: Path, member: str, read: Read
) -> dict[str, str]:
    """`member` names a process of the container in /proc, and `read` gives that one's files."""
    system = os.uname()
    found = {
        "user": _user(uid),
        "uid": str(uid),
        "sudo_user": environ.get("SUDO_USER", ""),
        "host": system.nodename,
        "kernel": f"{system.release} {system.machine}",
        "boot_id": _read(root / "proc/sys/kernel/random/boot_id"),
        "pid": str(pid),
        "namespaces": _namespaces(root / f"proc/{pid}/ns"),
        "cgroup": _cgroup(_read(root / f"proc/{pid}/cgroup")),
        **_container(environ, root / "proc" / member, read),
        **_pod(read),
        **_ci_job(environ),
    }
    return {name: text.from_os(value)[:1024] for name, value in found.items() if value}


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _read(path: Path) -> str:
    return _decoded(_content(path))


def _decoded(content: bytes | None) -> str:
    return os.fsdecode(content or b"").strip()


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return ""


def _namespaces(folder: Path) -> str:
    links = []
    for name in _NAMESPACES:
        with suppress(OSError):
            links.append(os.readlink(folder / name))
    return " ".join(links)


def _cgroup(listing: str) -> str:
    """The unified hierarchy's path, unless only an older hierarchy has placed the process."""
    paths = [line.split(":", 2)[-1] for line in listing.splitlines()]
    unified = [line[3:] for line in listing.splitlines() if line.startswith("0::")]
    return next((path for path in unified + paths if path != "/"), "/" if paths else "")


def _container(environ: Mapping[str, str], process: Path, read: Read) -> dict[str, str]:
    # A cgroup namespace hides the id from the cgroup's path, but the runtime's mount of
    # /etc/hostname or /etc/hosts still has it. A host's other mounts name other containers.
    mounts = _read(process / "mountinfo").splitlines()
    own = [line for line in mounts if " /etc/hostname " in line or " /etc/hosts " in line]
    clues = "\n".join([_read(process / "cgroup"), *own])
    container, pod = _CONTAINER.search(clues), _POD.search(clues)
    runtime = environ.get("container", "")  # set by systemd-nspawn, LXC and podman
    for marker, name in (("run/.containerenv", "podman"), (".dockerenv", "docker")):
        runtime = runtime or (name if read(marker) is not None else "")
    return {
        "container": container[1] if container else "",
        "container_runtime": runtime,
        "pod_uid": pod[1].replace("_", "-") if pod else "",
    }


def _pod(read: Read) -> dict[str, str]:
    """From the names in the pod's token. The token itself is not kept."""
    found = {"pod_namespace": _decoded(read(f"{_SERVICE_ACCOUNT}/namespace"))}
    with suppress(ValueError, LookupError, TypeError, msgspec.DecodeError):
        payload = _decoded(read(f"{_SERVICE_ACCOUNT}/token")).split(".")[1]
        claims = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="))
        found["service_account"] = str(claims["sub"])
        found["pod"] = str(claims["kubernetes.io"]["pod"]["name"])
    return found


def _ci_job(environ: Mapping[str, str]) -> dict[str, str]:
    templates = next((job for marker, job in _CI.items() if environ.get(marker)), {})
    found = {}
    for name, template in templates.items():
        with suppress(KeyError):
            found[name] = template.format_map(environ)
    return found
