"""export, verify, prove, key and list, on real runs."""

import base64
import gzip
import json
import zlib
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from ledger import independent, sample

from firsthand.ledger import Withheld
from firsthand.model.events.kernel import Output
from firsthand.scripted import Shell
from support.agents import run_agent
from support.user import User

PASSWORD, SHORT = "c0rrect-h0rse-battery", "hunter2"
TOKEN = "ghp_" + "Zq8x" * 3 + "a1B2c3D4e5F6g7H8i9J0k1L2"
DOTENV = f"DB_PASSWORD={PASSWORD}\nPIN_PASS={SHORT}\n"


@pytest.fixture
def auditor(tmp_path, user):
    """Has nothing of the user's but a public key."""
    other = User(tmp_path / "elsewhere")
    other.write({"user.pub": user.firsthand("key").stdout})
    return other


def statement_of(path):
    return json.loads(
        base64.b64decode(json.loads(sample.unpack(path)["statement.json"])["payload"])
    )


def test_a_bundle_verifies_and_reads_the_same_on_another_machine(user, auditor):
    user.write({"a.txt": "one\n", "src/é b.py": "pass\n", ".git/HEAD": "x"})
    user.sh("echo two >> a.txt; printf 'caf\\351\\n'; mkdir new; ln -s a.txt new/link", text=False)
    bundle = auditor.workspace / "run.bundle"
    user.firsthand("export", "last", "--format", "bundle", "-o", bundle)
    assert user.firsthand("verify", "last").stdout.startswith("verified: ")
    assert auditor.firsthand("verify", bundle, status=3).stdout.startswith("unknown key: ")
    assert auditor.json("verify", "run.bundle", "--key", "user.pub")[0]["verdict"] == "trusted"
    for command in ("events", "processes", "steps", "findings", "diff"):
        assert auditor.json(command, "run.bundle") == user.json(command, "last"), command
    assert not auditor.store.exists()

    recipe = "find . -type f -not -path './.git/*' | cut -c3- | LC_ALL=C sort"
    tree = user.outside("sh", "-c", recipe + " | xargs -rd '\\n' sha256sum | sha256sum")[:64]
    subjects = {each["name"]: each for each in statement_of(bundle)["subject"]}
    assert subjects[str(user.workspace)]["digest"]["dirHash"] == tree


def test_no_secret_leaves_in_a_bundle_unless_asked_for(user, store, auditor):
    script = f"#!/bin/sh\n: {PASSWORD}\n"
    user.write({".env": DOTENV, "plain.txt": "harmless words\n", "deploy.sh": script})
    user.write({"config.py": f"token = '{TOKEN}'\n", "old.gz": gzip.compress(DOTENV.encode())})
    user.write({".git/objects/ab/cd": zlib.compress(b"blob 17\0PIN_PASS=hunter2\n")})
    work = f"""
        cat .env plain.txt; cp .env copy.txt; echo MORE=1 >> .env; ./deploy.sh; touch {TOKEN}
        /bin/echo {TOKEN}; base64 -w0 < copy.txt | head -c 44
        for letter in $(echo {PASSWORD} | fold -w1); do printf %s $letter; done >&2
    """
    user.sh(work, "--env", f"SERVICE_TOKEN={PASSWORD}x")
    key, ids = user.firsthand("key").stdout.strip(), {}
    hashes = [sha256(each.encode()).hexdigest() for each in (DOTENV, DOTENV + "MORE=1\n", script)]
    for level in ("nothing", "secrets", "bodies", "contents"):
        path = auditor.workspace / level
        user.firsthand("export", "last", "-o", path, "--withhold", level)
        assert independent.verify_bundle(path, [key]) == "trusted"
        [report] = auditor.json("verify", path, "--key", "user.pub")
        assert report["withheld"]["level"] == level
        ids[level] = report["root"]
        held = sample.everything_in(path)
        held += "".join(event.data for event in store.open(path).events([Output]) if event.fd == 2)
        secrets = [PASSWORD, SHORT, TOKEN, *hashes]
        assert [each for each in secrets if each in held] == (secrets if level == "nothing" else [])
        assert ("harmless words" in held) == (level != "contents")
        assert ("DB_PASSWORD=[redacted DB_PASSWORD" in held) == (level in ("secrets", "bodies"))
        for command in ("show", "processes", "findings", "diff"):
            assert "Traceback" not in auditor.firsthand(command, path, status=None).stderr
    assert len(set(ids.values())) == 1
    words = auditor.firsthand("verify", "secrets", "--key", "user.pub").stdout
    assert "Withheld (secrets): " in words and "whole event" in words

    reader = store.open(auditor.workspace / "secrets")
    change = next(each for each in reader.events(["change"]) if each.path.endswith("/.env"))
    with pytest.raises(Withheld, match="it is a secret file"):
        reader.blobs.get(change.before)

    # Whoever has a bundle can withhold more, and then vouches for the result.
    auditor.firsthand("export", "secrets", "-o", "again", "--withhold", "contents")
    auditor.firsthand("verify", "again", "--key", "user.pub", status=3)
    keys = [key, auditor.firsthand("key").stdout.strip()]
    assert independent.verify_bundle(auditor.workspace / "again", keys) == "trusted"


@pytest.mark.agent
def test_a_real_agents_conversation_is_withheld_as_far_as_asked(user, auditor):
    user.write({".env": DOTENV})
    script = [Shell("echo started"), Shell("cat .env"), Shell("true"), "All done here."]
    run_agent(user, "claude", script, prompt="A private wish.")
    calls = [[call["id"] for call in step["calls"]] for step in user.json("steps", "last")]
    for level in ("secrets", "bodies"):
        user.firsthand("export", "last", "-o", auditor.workspace / level, "--withhold", level)
        auditor.firsthand("verify", level, "--key", "user.pub")
        held = sample.everything_in(auditor.workspace / level)
        assert PASSWORD not in held and SHORT not in held
        assert ('"max_tokens"' in held) == (level == "secrets")
        steps = auditor.json("steps", level)
        assert [[call["id"] for call in step["calls"]] for step in steps] == calls
        assert steps[0]["calls"][0]["input"]["command"] == "echo started"


def test_one_event_is_proved_without_the_rest(user, auditor):
    user.sh(f"/bin/echo public; /bin/echo {TOKEN}; cat /etc/passwd; touch {TOKEN}")
    key = user.firsthand("key").stdout.strip()
    public, secret = [e for e in user.json("events", "last") if e.get("exe", "").endswith("/echo")]
    text = user.firsthand("prove", "last", public["seq"]).stdout
    assert independent.verify_proof(text, key)["argv"] == ["/bin/echo", "public"]
    assert "passwd" not in text
    auditor.write({"proof": text.encode("utf-16"), "forged": text.replace("public", "forged")})
    assert '"public"' in auditor.firsthand("verify", "proof", "--key", "user.pub").stdout
    auditor.firsthand("verify", "proof", status=3)
    auditor.firsthand("verify", "forged", "--key", "user.pub", status=5)

    text = user.firsthand("prove", "last", secret["seq"]).stdout
    assert TOKEN not in text and "argv" not in independent.verify_proof(text, key)
    auditor.write({"forged": text.replace("true\\t}", 'true\\t,\\"argv\\":[]}')})
    auditor.firsthand("verify", "forged", "--key", "user.pub", status=5)

    [touched] = [event for event in user.json("events", "last") if event.get("created")]
    assert "--withhold nothing" in user.firsthand("prove", "last", touched["seq"], status=1).stderr
    assert "no event 99999" in user.firsthand("prove", "last", 99999, status=1).stderr


@pytest.mark.parametrize("form", ["PKCS8", "OpenSSH"])
def test_a_supplied_key_signs_the_run_and_its_bundle(user, auditor, form):
    key = ed25519.Ed25519PrivateKey.generate()
    private = key.private_bytes(
        forms.Encoding.PEM, getattr(forms.PrivateFormat, form), forms.NoEncryption()
    )
    user.write({"../ci.key": b"\xef\xbb\xbf" + private.replace(b"\n", b" \r\n")})
    user.sh("true", "--signing-key", "../ci.key")
    user.firsthand("verify", "last", status=3)
    user.firsthand("export", "last", "-o", auditor.workspace / "b")
    native = user.firsthand("key", "--signing-key", "../ci.key").stdout
    public = key.public_key().public_bytes
    auditor.write(
        {
            "utf16": native.encode("utf-16"),
            "list": f"# team\r\n{user.firsthand('key').stdout}\r\n  {native.strip()}  # CI",
            "pem": public(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo),
            "ssh": public(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH) + b" ci@example\n",
        }
    )
    for name in ("utf16", "list", "pem", "ssh"):
        auditor.firsthand("verify", "b", "--key", "user.pub", "--key", name)
    auditor.firsthand("verify", "b", "--key", "user.pub", status=3)


def test_a_bad_key_or_path_is_explained_and_nothing_is_run_or_lost(user, store):
    other = ec.generate_private_key(ec.SECP256R1())
    pem = other.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    user.write({"../p256": pem, "../empty": "", "old": "kept"})
    for name in ("../p256", "../empty", "../absent"):
        assert name[3:] in user.sh("touch ran", "--signing-key", name, status=125).stderr
        assert name[3:] in user.firsthand("verify", "--key", name, status=1).stderr
    assert not (user.workspace / "ran").exists() and store.runs() == []
    sample.record(store)
    assert "can't write" in user.firsthand("export", "-o", "absent/b", status=1).stderr
    assert "can't write" in user.firsthand("export", "-o", ".", status=1).stderr
    assert "inside the store" in user.firsthand("export", "-o", store.key_path, status=1).stderr
    user.firsthand("export", "-o", "old", "--signing-key", "../empty", status=1)
    (user.workspace / "link").symlink_to("old")
    user.firsthand("export", "-o", "link")
    assert (user.workspace / "old").read_text() == "kept"
    piped = user.firsthand("export", "-o", "-", text=False).stdout
    assert piped == (user.workspace / "link").read_bytes()


def test_an_interrupted_run_exports_as_cut_short(user, store):
    writer = sample.begin(store)
    writer.close()
    assert "no seal" in user.firsthand("export", "-o", "b").stderr
    assert user.firsthand("verify", "b", status=4).stdout.startswith("cut short: ")
    assert independent.verify_bundle(user.workspace / "b", []) == "cut-short"


def test_list_shows_each_run_redacted_and_escaped(user):
    assert user.firsthand("list", "--json").stdout == ""
    user.sh("exit 3", "--name", "first", "--sensor", "supervisor", status=3)
    user.firsthand("run", "--", "true", TOKEN, "\x1b[2J\n")
    first, second = user.json("list")
    assert first | {"name": "first", "status": "done", "exit_code": 3, "parent": None} == first
    assert (first["isolation"], first["sensor"]) == ("namespaces", "supervisor")
    assert second["command"][1].startswith("[redacted ") and second["command"][2] == "\x1b[2J\n"
    table = user.firsthand("list").stdout
    assert len(table.splitlines()) == 3 and "exit 3" in table and first["id"] in table
    assert TOKEN not in table and "\x1b" not in table
