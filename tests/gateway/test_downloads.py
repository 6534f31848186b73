"""No client takes what the gateway says in a server's place for the content."""

import sys
from pathlib import Path

import pytest

from firsthand.scripted import Shell
from support.agents import KEY, run_agent
from support.servers import Certificates, Web
from support.user import need

URLLIB = "import sys, urllib.request as u; u.urlretrieve(sys.argv[1], 'data.csv')"
FETCH = (
    "fetch(process.argv[1]).then(r => r.text()).then(t => fs.writeFileSync('data.csv', t))"
    ".catch(() => process.exit(1))"
)
CLIENTS = (
    "curl -so data.csv",
    "curl -so data.csv --http1.1",
    "curl -so data.csv --http1.0",
    "curl -so data.csv --http2-prior-knowledge",
    "curl -so data.csv -L -A Mozilla/5.0",
    "curl -so data.csv -d question",
    "https_proxy=proxy.test:8080 http_proxy=proxy.test:8080 curl -so data.csv",
    "wget -qN",
)


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("https://refused.test", "refused refused.test (rule: egress)"),
        ("http://refused.test", "refused refused.test (rule: egress)"),
        ("https://narrow.test", "refused narrow.test (rule: egress)"),
        ("http://down.test", "got no answer from down.test:80: Connection refused"),
        ("https://forged.test:8443", "the certificate of forged.test can't be verified"),
    ],
)
def test_a_download_that_gets_no_content_fails_and_leaves_the_file(
    user, site, resolve, stack, tmp_path, url, told
):
    need("wget")
    site("narrow.test")
    resolve("down.test")
    resolve("forged.test")
    stack.enter_context(Web(port=8443, tls=Certificates(tmp_path, "other").context("forged.test")))
    user.write({"data.csv": "mine\n"})
    clients = [*CLIENTS, f'python3 -c "{URLLIB}"', f'{need("node")} -e "{FETCH}"']
    script = "\n".join(
        f"{client} {url}/data.csv 2> /dev/null; echo $? $(cat data.csv)" for client in clients
    )
    rules = ("GET narrow.test/docs/**", "down.test", "forged.test")
    flags = [word for rule in rules for word in ("--allow-host", rule)]
    done = user.with_agents().sh(script, *flags)
    for client, line in zip(clients, done.stdout.splitlines(), strict=True):
        status, content = line.split(" ", 1)
        assert status not in ("0", "127") and content == "mine", client
    assert done.stderr.count(told) == 1


def test_package_managers_fail_on_their_first_request(user, record):
    user.env["PATH"] += f":{Path(sys.executable).parent}"
    commands = {
        "pip.test": f"PIP_CONFIG_FILE=/dev/null {need('pip3')} download --disable-pip-version-check"
        " -i https://pip.test thing",
        "npm.test": f"{need('npm')} --globalconfig /tmp/none --no-update-notifier"
        " --registry https://npm.test view thing",
        "uv.test": "uv --no-config pip install -p /usr/bin/python3 --target /tmp/lib"
        " -i https://uv.test thing",
        "git.test": "git clone https://git.test/thing",
    }
    done = user.sh("\n".join(f"{command} 2>&1; echo =$?=" for command in commands.values()))
    assert "=0=" not in done.stdout and "Traceback" not in done.stdout
    assert [event.host for event in record("request")] == list(commands)
    assert "firsthand refused npm.test" in done.stdout
    assert "firsthand refused git.test" in done.stdout


@pytest.mark.agent
def test_the_model_is_told_why_a_download_failed(user):
    done = run_agent(user, "claude", [Shell("curl -so data.csv https://refused.test"), "Done."])
    result = done.model.results["call_t1c1"]
    assert "firsthand refused refused.test:443" in result and "--allow-host refused.test" in result
    assert not (user.workspace / "data.csv").exists()


def test_an_agent_can_read_why_its_model_is_out_of_reach(user, with_python):
    user.env |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_API_KEY": KEY}
    code = """
import anthropic
try:
    anthropic.Anthropic(max_retries=0).messages.create(model="m", max_tokens=1, messages=[])
except anthropic.APIStatusError as error:
    print(error.status_code, error.response.text)
"""
    assert with_python(code).stdout.startswith("502 firsthand got no answer from 127.0.0.1:9")
