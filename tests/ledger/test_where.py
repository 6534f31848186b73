import base64
import json
import os

from firsthand.recorder.provenance import describe

CONTAINER, POD = "c0" * 32, "0a1b2c3d-0000-1111-2222-333344445555"


def machine(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def test_a_run_records_who_ran_it_its_own_namespaces_and_the_ci_job(user):
    job = {"GITLAB_CI": "true", "CI_JOB_URL": "https://ci.example/7", "CI_JOB_TOKEN": "t0ken"}
    inside = user.sh("readlink /proc/self/ns/net /proc/self/ns/pid", env=job).stdout.split()
    where = user.json("events", "last", "--kind", "start")[0]["where"]
    assert (where["uid"], where["host"]) == (str(os.getuid()), os.uname().nodename)
    assert len(inside) == 2 and set(inside) <= set(where["namespaces"].split())
    assert (where["ci"], where["ci_job"]) == ("gitlab-ci", "https://ci.example/7")
    assert "t0ken" not in str(where)


def test_a_pod_is_named_and_its_token_is_not_kept(tmp_path):
    claims = {"sub": "system:serviceaccount:ci:builder", "kubernetes.io": {"pod": {"name": "p-1"}}}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    cgroup = f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/crio-{CONTAINER}.scope"
    files = {
        "proc/self/cgroup": f"0::{cgroup}\n",
        "proc/7/cgroup": f"1:cpu:/old\n0::{cgroup}\n",
        "var/run/secrets/kubernetes.io/serviceaccount/namespace": "ci",
        "var/run/secrets/kubernetes.io/serviceaccount/token": f"e30.{payload}.c2lnbmVk",
    }
    where = describe({}, 7, machine(tmp_path, files))
    assert (where["container"], where["pod_uid"], where["cgroup"]) == (CONTAINER, POD, cgroup)
    assert (where["pod"], where["pod_namespace"]) == ("p-1", "ci")
    assert where["service_account"] == claims["sub"]
    assert payload not in str(where) and "c2lnbmVk" not in str(where)


def test_a_container_is_known_by_its_own_mounts_and_not_by_its_neighbours(tmp_path):
    source = f"/var/lib/docker/containers/{CONTAINER}"
    host = {"proc/self/mountinfo": f"1 2 0:3 / {source}/mounts/shm rw - tmpfs shm rw\n"}
    assert "container" not in describe({}, 1, machine(tmp_path / "host", host))
    mount = f"1 2 8:1 {source}/hostname /etc/hostname rw - ext4 /dev/sda1 rw\n"
    inside = {"proc/self/mountinfo": mount, ".dockerenv": ""}
    where = describe({}, 1, machine(tmp_path / "inside", inside))
    assert (where["container"], where["container_runtime"]) == (CONTAINER, "docker")
