"""--image, from a registry on the test's own loopback."""

import base64
import json
import signal
import stat
import tarfile
import threading

import pytest

from firsthand.errors import FirsthandError
from firsthand.model.image_reference import parse
from support import microvm, oci
from support.oci import Entry, Image, Registry, busybox, link
from support.servers import Certificates
from support.user import need

HOST = "localhost:5000"
BOX = f"{HOST}/team/box:1"
IMAGE = ("--image", BOX)
PIN = "sha256:" + "0a" * 32


def box(name, files=None, **config):
    return Image(busybox(), {"etc/name": name, **(files or {})}, **config)


def kept(user):
    """The folders of images, whole or not."""
    return [each for each in (user.store / "images").glob("*/") if each.name != "tags"]


def start_of(user, run="last"):
    return user.json("events", run)[0]


@pytest.fixture
def registry():
    need("skopeo"), need("umoci")
    with Registry(address="127.0.0.1", port=5000) as registry:
        yield registry


@pytest.mark.parametrize(
    ("typed", "parts", "is_on_loopback"),
    [
        ("debian", ("debian", "latest", ""), False),
        (f"debian:12@{PIN}", ("debian", "12", PIN), False),
        (f"registry.example:5000/a/b@{PIN}", ("registry.example:5000/a/b", "", PIN), False),
        ("localhost:5000", ("localhost", "5000", ""), False),
        ("localhost.example/a", ("localhost.example/a", "latest", ""), False),
        ("127.0.0.1.example/a", ("127.0.0.1.example/a", "latest", ""), False),
        ("[::1]:5000/a:B_1", ("[::1]:5000/a", "B_1", ""), True),
    ],
)
def test_a_name_is_read_as_docker_reads_it(typed, parts, is_on_loopback):
    assert (parse(typed), parse(typed).is_on_loopback) == (parts, is_on_loopback)


@pytest.mark.parametrize(
    "typed", ["-x", "./folder", "Debian", "a@sha256:12", "me:hunter2@r.example/a", "a\n", "a" * 600]
)
def test_what_is_no_name_is_refused_and_not_repeated(typed):
    with pytest.raises(FirsthandError, match="not the name of an image") as raised:
        parse(typed)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("isolation", ["namespaces", "gvisor"])
def test_the_image_for_this_machine_is_the_system_and_its_digest_is_recorded(
    user, registry, isolation
):
    if isolation == "gvisor":
        need("runsc")
    tool = {"app/bin/tool": Entry("#!/bin/sh\necho tool\n", 0o755), "etc/.wh.gone": ""}
    variables = ["PATH=/app/bin:/bin", "ONE=image", "TWO=image", "LANG=image", "HOME=/root"]
    ours = Image(busybox() | {"etc/gone": ""}, tool, Env=variables)
    digest = registry.push("team/box:1", box("other", architecture="s390x"), ours)
    user.env |= {"JAVA_HOME": "/usr/lib", "PATH": f"{user.workspace}/bin:{user.env['PATH']}"}
    script = """
        tool; echo $ONE $TWO $LANG $HOME $SHELL $JAVA_HOME; echo $PATH; id -un >&2
        grep -c nameserver /etc/resolv.conf; grep -c 127.0.0.1 /etc/hosts
        test ! -e /etc/gone && test ! -e /usr && touch made && ! touch /app/new
    """
    done = user.sh(script, *IMAGE, "--isolation", isolation, "--env", "TWO=flag")
    assert done.stdout.splitlines() == [
        "tool",
        f"image flag image {user.home} /bin/sh",
        f"/app/bin:/bin:{user.workspace}/bin",
        *"11",
    ]
    assert f"pulling {BOX}@{digest}" in done.stderr and (user.workspace / "made").exists()
    assert start_of(user)["image"] == f"{BOX}@{digest}"
    assert digest in "".join(user.firsthand("show", "last").stdout.split())


def test_a_tag_is_followed_but_not_by_forks_and_sandboxes_and_works_offline(user, registry):
    first = registry.push("team/box:1", box("first"))
    assert user.sh("cat /etc/name", *IMAGE, "--name", "old", "--sandbox", "s").stdout == "first"
    registry.push("team/box:1", box("second"))
    user.write({"../.config/firsthand/firsthand.yaml": f"image: {BOX}"})
    assert user.sh("cat /etc/name").stdout == "second"

    registry.received.clear()
    assert user.sh("cat /etc/name", "--sandbox", "s").stdout == "first"
    user.firsthand("fork", "old", "--step", "1", "--name", "again")
    assert start_of(user, "again")["image"] == f"{BOX}@{first}"
    user.firsthand("recheck", "old", "--command", "grep first /etc/name", status=None)
    (again,) = (start_of(user, each["id"]) for each in user.json("list")[:1])
    assert (again["image"], again["command"][0]) == (f"{BOX}@{first}", "sh")
    user.firsthand("export", "old", "--withhold", "nothing", "-o", "../old.bundle")
    user.firsthand("fork", "../old.bundle", "--step", "1", "--name", "theirs", status=None)
    assert start_of(user, "theirs")["image"] == ""
    assert registry.received == []

    registry.__exit__()
    done = user.sh("cat /etc/name")
    assert done.stdout == "second" and f"using the cached {BOX}" in done.stderr


def test_a_short_name_is_pulled_with_a_login_that_stays_outside(user, tmp_path, resolve):
    need("skopeo"), need("umoci")
    authority, name, password = Certificates(tmp_path), "images.corp.test", "made-up-7f3a9c"
    resolve(name)
    mirror = f'[[registry]]\nprefix = "*.io"\n[[registry.mirror]]\nlocation = "{name}"\n'
    user.write({"../.config/containers/registries.conf": mirror})
    user.env["SSL_CERT_FILE"] = str(authority.path)
    with Registry(("me", password), port=443, tls=authority.context(name)) as registry:
        registry.push("library/box:1", box("private"))
        said = user.sh("true", "--image", f"{name}/library/box:1", status=125).stderr
        assert "unauthorized" in said and "docker login" in said
        login = base64.b64encode(f"me:{password}".encode()).decode()
        user.write({"../.docker/config.json": json.dumps({"auths": {name: {"auth": login}}})})
        done = user.sh("cat /etc/name; env; ! cat ~/.docker/config.json", "--image", "box:1")
    assert done.stdout.startswith("private")
    seen = done.stdout + done.stderr + user.firsthand("events", "last", "--json").stdout
    seen += (kept(user)[0] / "image.json").read_text()
    assert password not in seen and login not in seen


@pytest.mark.parametrize("piece", ["manifest", "config", "layer"])
def test_what_does_not_match_its_digest_is_refused(user, registry, piece):
    right, wrong = Image({"etc/name": "right"}), Image({"etc/name": "wrong"})
    digest = registry.push("team/box:1", right)
    registry.push("team/box:2", wrong)
    old, new = (getattr(each, piece, None) or each.layers[0] for each in (right, wrong))
    registry.content[oci.digest_of(old)] = new
    said = user.sh("true", "--image", f"{BOX}@{digest}", status=125).stderr
    assert "not what the digest names" in said and kept(user) == []


def test_what_can_not_be_used_is_refused_with_a_remedy(user, registry):
    registry.push("team/box:1", Image({"etc/name": ""}, architecture="s390x"))
    registry.push("team/box:2", Image({"etc": link(str(user.home))}))
    for flags, words in {
        IMAGE: "is for linux/s390x",
        ("--image", f"{HOST}/team/box:2"): "/etc is not a folder",
        ("--image", f"{HOST}/team/box:3"): "Check the name",
        (*IMAGE, "--rootfs", "/"): "both name the system",
        (*IMAGE, "--isolation", "none"): "--image needs a sandbox",
    }.items():
        assert words in user.sh("true", *flags, status=125).stderr
    assert kept(user) == [] and not (user.home / "hosts").exists()

    (tools := user.home / "tools").mkdir()
    for name in ("bwrap", "skopeo"):
        (tools / name).symlink_to(need(name))
    said = user.sh("true", *IMAGE, env={"PATH": str(tools)}, status=125).stderr
    assert "umoci is not installed" in said and "apt install" in said


def test_an_image_changes_and_shows_nothing_of_the_hosts(user, registry, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    user.write({"../private/bin/file": "#!private"})
    files = {
        "bin/lends": Entry("", 0o6755),
        "closed": oci.folder(0),
        "closed/file": Entry("open", 0),
        "etc/pipe": Entry(kind=tarfile.FIFOTYPE),
        "etc/disk": Entry(kind=tarfile.BLKTYPE),
        "../" * 20 + f"{outside}/climbed": "",
        "way": link(str(outside)),
        "way/through": "",
        "etc/resolv.conf": link(f"{outside}/resolver"),
        "etc/ssl/certs/ca-certificates.crt": link("/door/made"),
        "door": link(f"/oldroot{outside}"),
    }
    variables = [f"PATH=/bin:{user.home}/private/bin", f"LD_DEBUG_OUTPUT={outside}/loader"]
    registry.push("team/box:1", box("", files, Env=[*variables, "LD_DEBUG=libs"]))
    script = f"cat /closed/file && test ! -e {user.home}/private/bin/file"
    assert user.sh(script, *IMAGE).stdout == "open"
    user.firsthand("fork", "last", "--step", "1")
    assert not [each for each in start_of(user)["visible"] if "private" in each["path"]]
    assert list(outside.iterdir()) == []
    modes = [each.lstat().st_mode for each in kept(user)[0].rglob("*")]
    assert {stat.S_IFMT(each) for each in modes} == {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK}
    assert not any(each & (stat.S_ISUID | stat.S_ISGID) for each in modes)


def test_a_mount_has_a_place_in_a_folder_of_the_images(user, registry):
    registry.push("team/box:1", box("", {"usr/bin/own": "own", "usr/lib/own": "lib"}))
    script = f"cat /usr/bin/own /usr/lib/own; {need('busybox')} echo mounted"
    assert user.sh(script, *IMAGE, "--mount", need("busybox")).stdout == "ownlibmounted\n"


def test_an_interrupted_pull_leaves_no_image_and_two_at_once_pull_once(user, registry):
    registry.push("team/box:1", image := box("whole"))
    layer = f"/v2/team/box/blobs/{oci.digest_of(image.layers[0])}"
    asked, go = threading.Semaphore(0), threading.Event()
    registry.routes[layer] = lambda request: (asked.release(), go.wait(60), registry.serve(request))
    command = ["run", *IMAGE, "--", "cat", "/etc/name"]
    for number, left in ((signal.SIGINT, 0), (signal.SIGKILL, 1)):
        with user.start(*command) as run:
            assert asked.acquire(timeout=60)
            run.send_signal(number)
            assert run.wait() != 0
        assert [each.suffix for each in kept(user)] == [".part"] * left

    with user.start(*command) as first:
        assert asked.acquire(timeout=60)
        with user.start(*command) as second:
            assert "waiting for another run" in second.stderr.readline()
            go.set()
            assert first.communicate()[0] == second.communicate()[0] == "whole"
    assert [each.suffix for each in kept(user)] == [""]
    assert [each.target for each in registry.received].count(layer) == 3


def test_an_image_is_kept_for_its_runs_and_sandboxes_and_no_longer(user, registry):
    registry.push("team/box:1", box("kept"))
    user.sh("true", *IMAGE, "--sandbox", "s")
    assert "named sandbox has it" in user.firsthand("sandbox", "clear-images").stdout
    user.firsthand("sandbox", "rm", "s")
    assert "more is in 1 image" in user.firsthand("gc").stdout
    with user.start("run", *IMAGE, "--", "sh", "-c", "echo; cat", stdin=-1) as run:
        run.stdout.readline()
        assert "kept" in user.firsthand("sandbox", "clear-images").stdout
        run.communicate("")
    user.firsthand("rm", *(each["id"] for each in user.json("list")))
    assert "would remove the image" in user.firsthand("gc", "--dry-run").stdout and kept(user)
    assert f"removed the image {BOX}" in user.firsthand("gc").stdout and not kept(user)


@pytest.mark.extended
def test_root_can_change_the_image_in_a_microvm_but_not_the_cached_one(user, registry):
    microvm.prepare(user)
    registry.push("team/box:1", box("old", Env=["ONE=new"]))
    script = 'cat /etc/name; sudo sh -c "echo $ONE > /etc/name"; cat /etc/name'
    done = user.sh(script, *IMAGE, *microvm.MICROVM)
    assert done.stdout == "oldnew\n"
    assert (kept(user)[0] / "rootfs/etc/name").read_text() == "old"
