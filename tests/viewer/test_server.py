"""Who may ask the viewer, and what it says of evidence that is not sound."""

import json
import sqlite3
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from firsthand.audit import Audit
from firsthand.ledger import Store
from firsthand.viewer import open_run
from firsthand.viewer.answers import Answers
from support.browser import viewer
from support.user import need


def asker(address):
    parts = urlsplit(address)

    def ask(question, method="GET", token=parts.query, body=None, **headers):
        with closing(HTTPConnection(parts.hostname, parts.port)) as link:
            link.request(
                method, f"/{question}{'&' if '?' in question else '?'}{token}", body, headers
            )
            response = link.getresponse()
            return response.status, response.read(), response.headers

    return ask


def test_only_the_holder_of_the_token_is_answered(user):
    with viewer(user) as address:
        ask, host = asker(address), urlsplit(address).netloc
        status, _, headers = ask("")
        assert status == 200 and host.startswith("127.0.0.1:")
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        for question in ("", "runs"):
            assert ask(question, token="")[0] == ask(question, token="token=%C3%A9")[0] == 403
            assert ask(question, Host="rebound.test")[0] == 403
            assert ask(question, Origin="http://127.0.0.1:1")[0] == 403
        assert ask("fork?run=x", "POST")[0] == 403
        status, body, _ = ask("answer?run=x", "POST", body="{", Origin=f"http://{host}")
        assert status == 400 and b"malformed" in body

        reached = user.sh(f"{need('curl')} -sf '{address}'", status=None)
        assert reached.returncode == 7, "the sandbox has a loopback of its own"
        taken = user.firsthand("view", "--port", host.split(":")[1], status=None)
        assert taken.returncode and "another --port" in taken.stderr


def test_an_altered_run_is_called_so_and_a_bundle_opens(user):
    user.sh("echo one; echo two >&2")
    [run] = (each["id"] for each in user.json("list"))
    bundle = user.home / "run.bundle"
    user.firsthand("export", run, "-o", bundle)
    with viewer(user, bundle) as address:
        ask = asker(address)

        def answer(question):
            return json.loads(ask(question)[1])

        assert address.endswith("#run=bundle")
        streams = answer("output?run=bundle&process=1")
        assert [(each["fd"], each["text"]) for each in streams] == [(1, "one\n"), (2, "two\n")]
        for wrong in ("step=9", "step=x", "step=1&run=../..", f"step=1&run={bundle}"):
            assert ask(f"step?run={run}&{wrong}")[0] == 400
        assert answer(f"verify?run={run}")["verdict"] == "trusted"
        with closing(sqlite3.connect(user.store / "runs" / run / "ledger.db")) as ledger, ledger:
            ledger.execute("UPDATE run SET seed = zeroblob(32)")
        assert answer(f"verify?run={run}")["verdict"] == "altered"


def test_a_run_that_is_read_in_spells_hides_late_secrets_and_ends_as_one_read_whole(
    user, monkeypatch
):
    monkeypatch.setattr(open_run, "_LONG", 0)
    monkeypatch.setattr(open_run, "_BATCH", 5)
    monkeypatch.setattr(open_run, "_SPELLS", (0, 0))
    user.firsthand("demo")
    with Store(user.store).open("demo") as reader:
        whole = Answers(reader).to("overview", {})
        reader.drop_cache()
        answers = Answers(reader)
        assert "4f9d2c7a" not in answers.redacted("made-up-4f9d2c7a81b3e650")
        seen = [answers.to("overview", {})]
        while seen[-1]["unread"]:
            seen.append(answers.to("overview", {"known": seen[-1]["version"]}))
        caveats = [each for each in seen[0]["caveats"] if "eBPF" not in each[1]]  # root's sensor
        assert (seen[0]["findings"], caveats, seen[0]["row"]["outcome"]) == ([], [], "")
        assert seen[-1] == whole and Audit(reader).is_remembered
