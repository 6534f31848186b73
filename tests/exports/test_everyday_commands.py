"""Everyday commands put no more in a default bundle than they need, and lose no more than that."""

import base64
import random

import pytest
from ledger import sample

from firsthand.scripted import Shell
from support.toy import record_toy, toy_model

OLD, NEW = "Marmot7Quilt92", "Heron5Pond881"
WITHHELD = "in a form that can't be masked]"
COMMIT = "git add -A; git -c user.name=A -c user.email=a@b.test commit -qm work"
ENV = {".env": f"DB_PASSWORD={OLD}\nPORT=8000\n", "a.py": "# TODO fix the cart\n"}


def bundle(user):
    user.firsthand("export", "last", "-o", "../bundle")
    assert user.json("findings", "../bundle") == user.json("findings", "last")
    return sample.everything_in(user.home / "bundle")


def printed(user):
    events = user.json("events", "../bundle", "--kind", "output")
    return "".join(event.get("data", "") for event in events)


def results(user):
    return [event.get("text", "") for event in user.json("events", "../bundle", "--kind", "result")]


def test_listing_searching_and_status_ship_no_file(user):
    user.write({"notes.txt": "a private diary\n", "sub/more.txt": "a private letter\n"})
    user.outside("sh", "-ec", f"git init -q; {COMMIT}; touch -d tomorrow notes.txt sub/*")
    walk = "import pathlib; [p.read_bytes() for p in pathlib.Path().rglob('*.txt')]"
    user.sh(
        "git status -s; grep -rn TODO .; grep TODO *.txt; find . -name '*.txt' | xargs wc -l;"
        f'find . -name "*.txt" -exec sed -n /TODO/p {{}} +; python3 -S -c "{walk}"'
    )
    assert "a private" not in bundle(user)


def test_a_file_that_was_plainly_read_still_leaves(user):
    script = "import helper\nopen('data.csv').read()\n"
    read = {
        "job.py": script,
        "helper.py": "# helps\n",
        "data.csv": "rows\n",
        "seen.txt": "1\nend\n",
    }
    user.write(read | {"other.txt": "a private diary\n"})
    user.sh("grep -r TODO .; head -1 seen.txt; python3 -SB job.py")
    assert "a private" not in bundle(user)
    user.firsthand("restore", "../bundle", "--step", 0, "--to", "../part", status=1)
    assert {name: (user.home / "part" / name).read_text() for name in read} == read


@pytest.mark.parametrize("show", ["diff HEAD~", "log -p --graph --color --no-prefix"])
def test_a_patch_hides_only_the_secret_files_lines(user, show):
    hidden = f'db_master = "{OLD}"\nnote = <<EOT\nthe door is under the mat\nEOT\n'
    user.write({"prod.tfvars": f'region = "eu-west-1"\n{hidden}', "z.py": "a = 1\n"})
    user.outside("sh", "-ec", f"git init -q; {COMMIT}")
    user.write({"prod.tfvars": f'region = "eu-west-1"\ndb_master = "{NEW}"\n', "z.py": "a = 22\n"})
    user.outside("sh", "-ec", COMMIT)
    user.sh(f"git --no-pager {show}")
    held = bundle(user)
    assert [each for each in (OLD, NEW, "under the mat", WITHHELD) if each in held] == []
    assert "a = 22" in printed(user) and 'region = "eu-west-1"' in printed(user)
    user.sh(f"git {show} | rev; git --no-pager log -p --word-diff=porcelain --word-diff-regex=.")
    assert OLD[::-1] not in bundle(user) and printed(user).count(WITHHELD) == 2


def test_a_plain_edit_of_a_file_with_secrets_withholds_nothing_later(user):
    user.write(ENV | {"settings.py": "SECRET_KEY = 'n7Gt2PzK9wXc4RbV6mQs8LdF'\nPORT = 8000\n"})
    edit = "sed -i s/8000/8001/ .env settings.py"
    user.sh(f"{edit}; grep -rn TODO .")
    assert OLD not in bundle(user) and "fix the cart" in printed(user)
    commands = ["sed -i s/8001/8002/ .env", "echo DEBUG=true >> .env", "grep -rh -e TODO -e PORT ."]
    with toy_model(user, [*map(Shell, commands), "Done."]):
        record_toy(user, "steps")
    assert OLD not in bundle(user) and "PORT=8002" in results(user)[2]


@pytest.mark.parametrize(
    "edit",
    [
        "sed -i 's/7Q/7 Q/' a.cfg; cat a.cfg",
        "rev .env > a.cfg; cat a.cfg; echo PORT > a.cfg",
        "rev .env >> a.cfg; sed -i s/url/uri/ a.cfg; cat a.cfg",
    ],
)
def test_an_edit_that_changes_a_secrets_form_is_still_followed(user, edit):
    user.write(ENV | {"a.cfg": f"url = {OLD}\n"})
    user.sh(edit)
    held = bundle(user)
    assert "Quilt92" not in held and OLD[::-1] not in held and WITHHELD in printed(user)


def test_harmless_lines_of_a_secret_file_stay(user):
    harmless = "PORT=3000\nDEBUG=true\nAWS_REGION=eu-west-1\nTOKEN=${CI_TOKEN}\nWORKERS=4\n"
    user.write({".env": f"{harmless}DB_PASSWORD=postgres\nMAGIC={OLD}\n"})
    with toy_model(user, [Shell("cat .env"), "Done."]):
        record_toy(user, "cat")
    assert OLD not in bundle(user)
    for text in (printed(user), results(user)[0]):
        assert f"{harmless}[withheld line of .env]\nMAGIC=[redacted MAGIC " in text


def test_the_target_of_a_link_is_a_secret_file(user):
    user.write({"config/dev": f"MAGIC={OLD}\nPORT=3000\n"})
    key = b"\0" + random.Random(1).randbytes(47)
    (user.workspace / "blob").write_bytes(key)
    user.outside("sh", "-ec", "ln -s config/dev .env; ln -s blob tls.key")
    user.sh("cat .env; od -An -c -w99 .env | tr -d ' '; base64 tls.key")
    held = bundle(user)
    assert OLD not in held and base64.b64encode(key).decode() not in held
    user.firsthand("restore", "../bundle", "--step", 0, "--to", "../part", status=1)
    assert not (user.home / "part/blob").exists() and not (user.home / "part/config/dev").exists()


def test_a_secret_that_is_cut_in_half_is_masked(user):
    secret = "q8Zr2LmX0vTb7NcY4kHd5WsJ"
    cut = f"one {secret[:13]}\n\n... [9 lines truncated] ...\n\n{secret[13:]} two\n"
    user.write({".env": f"API_KEY={secret}\n", "cut.txt": cut})
    with toy_model(user, [Shell("cat cut.txt"), "Done."]):
        record_toy(user, "cut")
    held = bundle(user)
    assert secret[:13] not in held and secret[13:] not in held
    assert results(user)[0].count("[redacted API_KEY ") == 2
