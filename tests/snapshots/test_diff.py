"""The patch, with git as its judge."""

import os
import pty
import random
import shutil
import subprocess

import pytest

from firsthand.snapshots.patch import Side, patch
from support.files import state
from support.user import need

SECRET = "ghp_" + "q7Zr4Kd1Xb9Tm2Vw8Hs5Lf3Nc6Jp0Ya4Ge1U"


def git_apply(folder, data, *flags):
    env = {"HOME": str(folder), "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    command = [need("git"), "apply", "--whitespace=nowarn", *flags]
    subprocess.run(command, input=data, cwd=folder, env=env, check=True, umask=0o022)


def test_git_applies_the_patch_of_a_run_both_ways(user, tmp_path):
    user.write({"text": "a\r\nb\r\nc", "bin": b"\0\1\2", "gone": "x\n", "tool": "x", "kind": "x"})
    user.write({"folder/file": "x\n", "void": "", "sp ace": "1\n"})
    copy = shutil.copytree(user.workspace, tmp_path / "copy")
    before = state(copy)
    user.sh(r"""printf 'a\r\nB\r\nc\n' > text; head -c 3000 /dev/urandom >> bin; printf '\0' >> bin
        rm gone void kind; chmod +x tool; ln -s text kind; rm -r folder; echo now > folder
        : > empty; echo 2 >> 'sp ace'; printf '\377\n' > "$(printf 'odd\t"\\\377\nname')"
        echo elsewhere > /tmp/file""")
    data = user.firsthand("diff", "last", text=False).stdout
    git_apply(copy, data)
    assert state(copy) == state(user.workspace)
    git_apply(copy, data, "--reverse")
    assert state(copy) == before


def test_git_applies_random_edits(tmp_path):
    chance = random.Random(4)
    words = [b"a\n", b"b\n", b"\n", b"c\r\n", b"-- x\n", b"\\ y\n", b"d", b"\r", b"\x0c\n", b"@@\n"]
    data, wanted = b"", {}
    for number in range(400):
        old = chance.choices(words, k=chance.choice([0, 1, 3, 40, 300]))
        old = [line if chance.random() < 0.7 else b"%d\n" % n for n, line in enumerate(old)]
        new = old[len(old) // 3 :] + old[: len(old) // 3] if number % 4 == 0 else list(old)
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randint(0, 3)] = chance.choices(words, k=chance.randint(0, 3))
        name = b"%d" % number
        (tmp_path / name.decode()).write_bytes(b"".join(old))
        wanted[name] = b"".join(new)
        data += patch(name, Side(0o100644, b"".join(old)), Side(0o100644, wanted[name]))
    git_apply(tmp_path, data)
    assert {name: content for name, (_, content) in state(tmp_path).items()} == wanted


@pytest.mark.slow
def test_scattered_edits_to_a_long_file_make_a_short_patch():
    old = [b"line %d\n" % n for n in range(100_000)]
    new = [b"changed\n" if n % 10 == 5 else line for n, line in enumerate(old)]
    data = patch(b"f", Side(0o100644, b"".join(old)), Side(0o100644, b"".join(new)))
    assert data.count(b"\n-line") == data.count(b"\n+changed") == data.count(b"\n@@") == 10_000


def test_a_commit_does_not_spoil_the_patch(user, tmp_path):
    user.sh("git init -q; echo x > file; git add file")
    done = user.firsthand("diff", "last", text=False)
    (tmp_path / "copy").mkdir()
    git_apply(tmp_path / "copy", done.stdout)
    assert set(state(tmp_path / "copy")) == {b"file"} and b"inside .git" in done.stderr
    assert "# +[core]" in user.firsthand("diff", "last", ".git/config").stdout


def test_secrets_are_hidden_unless_exact_and_no_mark_is_ever_applied(user, tmp_path):
    user.write({"far": f"token = {SECRET}\n" + "line\n" * 9})
    copy = shutil.copytree(user.workspace, tmp_path / "copy")
    user.sh(
        f"echo 'token = {SECRET}' > code; printf '\\0 {SECRET} ' > blob; echo end >> far;"
        "printf 'DB_PASSWORD=%s' kT9x2-correct-Horse > .env"
    )
    shown = user.firsthand("diff", "last")
    assert SECRET not in shown.stdout and "correct-Horse" not in shown.stdout
    assert "# +token = [redacted" in shown.stdout
    assert "--exact includes it): .env, blob, code\n" in shown.stderr
    git_apply(copy, shown.stdout.encode())
    assert state(copy) == {b"far": state(user.workspace)[b"far"]}
    git_apply(copy, user.firsthand("diff", "last", "--exact").stdout.encode(), "--exclude=far")
    assert state(copy) == state(user.workspace)


def test_a_terminal_is_shown_a_file_and_does_not_obey_it(user):
    user.sh(r"printf '\033]0;title\007\n' > file")
    screen, terminal = pty.openpty()
    user.firsthand("diff", "last", stdout=terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert rb"+\x1b]0;title\x07" in shown and b"\x1b]" not in shown
