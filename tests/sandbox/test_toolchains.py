"""A toolchain is shown, and not the secrets near it."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.root

SEARCH = "grep -rls canar[y] ~"
TOOL = '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/data"\n'


def put(user, folder, files):
    user.write({f"../{folder}/{name}": content for name, content in files.items()})


def test_a_link_into_a_project_shows_its_program_whatever_the_project_looks_like(user):
    marks = ["shims/a", "lib/modules/a", "pyvenv.cfg", "conda-meta/a", "pkg/tool/a", "Cellar/a"]
    private = [".env", "bin/.env", "lib/a/.env", "notes", "src/main", "config/a", ".git/config"]
    (user.home / ".local/bin").mkdir(parents=True)
    for number, mark in enumerate(marks):
        files = {mark: "", "bin/tool": TOOL, "lib/data": f"{number}\n"}
        put(user, f"code/{number}", files | dict.fromkeys(private, "canary\n"))
        (user.home / f".local/bin/t{number}").symlink_to(user.home / f"code/{number}/bin/tool")
    user.env["PATH"] += f":{user.home}/.local/bin"
    assert user.sh(f"t0; t1; t2; t3; t4; t5; {SEARCH}; :").stdout.split() == list("012345")


def test_a_folder_on_path_shows_no_secret_file_or_repository(user):
    private = dict.fromkeys([".env", "deploy/id_rsa", ".git/config"], "canary\n")
    put(user, "scripts", private | {"tool": "#!/bin/sh\necho works\n"})
    user.env["PATH"] += f":{user.home}/scripts"
    assert user.sh(f"tool; {SEARCH}; :").stdout == "works\n"


def test_a_conda_environment_keeps_its_packages_scripts_and_not_the_users(user):
    packaged = "etc/conda/activate.d/libglib_activate.sh"
    files = {
        "bin/tool": TOOL,
        "lib/data": "works\n",
        "x86_64-conda-linux-gnu/sysroot": "sysroot\n",
        "conda-meta/libglib-2.0-0.json": json.dumps({"files": [packaged]}),
        packaged: "echo packaged\n",
        "etc/conda/activate.d/env_vars.sh": "export DB=canary\n",
        "etc/conda/activate.d/glib-mine.sh": "export DB=canary\n",
        "conda-meta/state": json.dumps({"env_vars": {"DB": "canary"}}),
        ".condarc": "channels:\n  - https://conda.example/t/canary-0123-4567-89ab/team\n",
        "etc/npmrc": "registry=https://npm.example/\r\n//npm.example/:_authToken=canary\r\n",
    }
    for prefix in ("conda", "conda/envs/other"):
        put(user, prefix, files)
    user.env["PATH"] += f":{user.home}/conda/bin"
    script = (
        "tool; cd ~/conda; for s in etc/conda/activate.d/*; do . $s; done; cat x86*/* etc/npmrc"
    )
    shown = user.sh(f"{script}; {SEARCH}; :").stdout.split()
    assert shown == ["works", "packaged", "sysroot", "registry=https://npm.example/"]


def test_a_virtual_environment_keeps_its_index_and_not_its_passwords(user):
    venv = user.home / "other/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    activate = (venv / "bin/activate").read_text() + "export STRIPE_SECRET='canary'\n"
    index = "[global]\nindex-url = https://me:canary@pypi.example/simple\n"
    put(user, "other/.venv", {"bin/activate": activate, "pip.conf": index, ".env": "canary"})
    user.env["PATH"] += f":{venv}/bin"
    script = (
        f". {venv}/bin/activate; python -c 'import sys; print(sys.prefix)'; cat {venv}/pip.conf"
    )
    shown = user.sh(f"{script}; {SEARCH}; :").stdout
    assert shown == f"{venv}\n[global]\nindex-url = https://pypi.example/simple\n"
    assert "canary" in user.sh(f"cat {venv}/pip.conf", "--mount", venv / "pip.conf").stdout


@pytest.mark.parametrize("notes", [1, 150])
def test_a_folder_on_path_shows_its_programs_and_what_they_name(user, notes):
    private = ["zsh_history", "aliases.sh", "diary/may", "parts/notes", "git/diary"]
    private += [f"note{number}.txt" for number in range(notes)]
    files = {
        "tool": '#!/bin/sh\n# see diary\ncd "${0%/*}"; . ./common.sh\n',
        "common.sh": "cat words.txt\n",
        "words.txt": "sourced\n",
        "snake": "#!/usr/bin/python3\nimport helper, parts.one\n",
        "helper.py": "print('imported')\n",
        "parts/one.py": "print('nested')\n",
        "more/bin/other": "#!/bin/sh\necho other\n",
        "git/hello": "#!/bin/sh\necho aliased\n",
        "ignored": "*.log\n",
    }
    put(user, "dotfiles", files | dict.fromkeys(private, "canary\n"))
    settings = "[alias]\nhi = !~/dotfiles/git/hello\n[core]\nexcludesFile = ~/dotfiles/ignored\n"
    user.write({"../.gitconfig": settings})
    user.env["PATH"] += f":{user.home}/dotfiles:{user.home}/dotfiles/more/bin"
    shown = user.sh(f"tool; snake; other; git hi; cat ~/dotfiles/ignored; {SEARCH}; :").stdout
    assert shown.split() == ["sourced", "imported", "nested", "other", "aliased", "*.log"]


def test_a_script_with_a_token_is_withheld_and_says_why(user):
    script = "#!/bin/sh\nexport GH_TOKEN=gh" + "p_Zq81mVx0LkT4bRw7YdN2sHc5JfA9uEcanary\necho ran\n"
    user.write({"../.local/bin/mine": script, "../scripts/linked": script})
    (user.home / ".local/bin/linked").symlink_to(user.home / "scripts/linked")
    user.env["PATH"] += f":{user.home}/.local/bin"
    done = user.sh(f"mine; linked; {SEARCH}; :")
    assert done.stdout == "" and done.stderr.count("holds a token") == 2
    assert user.sh("mine", "--mount", "~/.local/bin/mine").stdout == "ran\n"


def test_a_module_that_a_program_misses_is_named_with_its_mount(user):
    venv = user.home / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "x.pth").write_text(f"{user.home}/code/src\n")
    put(user, "venv/bin", {"editable": f"#!{venv}/bin/python\nimport edited\n"})
    put(user, "code/src", {"edited.py": "print(1)\n"})
    put(user, "scripts", {"sib": "#!/usr/bin/env python3\nimport near\n", "near.py": "print(2)\n"})
    (venv / "bin/sib").symlink_to(user.home / "scripts/sib")
    user.env["PATH"] += f":{venv}/bin"
    said = user.sh("editable; sib", status=1).stderr
    flags = [word for part in said.split("to allow it: ")[1:] for word in part.split()[:2]]
    assert user.sh("editable; sib", *flags).stdout == "1\n2\n"
