"""What a run missed is said to the user and to the model, from the sensor's events."""

import errno

import pytest

from firsthand.model.events.kernel import Exec
from firsthand.recorder.missing import credentials, tools
from firsthand.recorder.missing.programs import Miss, Program
from firsthand.scripted import Read, Shell
from support.agents import Claude
from support.toy import toy_model
from support.user import need

TOKEN = "gh" + "p_Zq81mVx0LkT4bRw7YdN2sHc5JfA9uEo3GiPt"
QUIET = "python3 -Sc 'import os, sys\ntry: open(os.path.expanduser(\"{}\"))\nexcept OSError: pass'"


def advice(said):
    return [line for line in said.splitlines() if line.startswith("firsthand: ")][2:]


@pytest.mark.parametrize(
    "flags",
    [
        [],
        pytest.param(["--isolation", "gvisor"], marks=pytest.mark.extended),
        pytest.param(["--sensor", "ebpf"], marks=[pytest.mark.extended, pytest.mark.privileged]),
    ],
)
def test_the_user_is_told_what_to_add_and_never_a_credential(user, flags):
    if "gvisor" in flags:
        user.env["PATH"] += ":" + need("runsc").rpartition("/")[0]
    plain = ["rows/a", "rows/b", "rows/c", "other/code", ".toolrc", ".bashrc", ".ssh/id_rsa"]
    user.write({f"../{name}": "x\n" for name in plain})
    user.write({f"../{name}": f"TOKEN={TOKEN}\n" for name in ("other/.env", ".tool2rc", ".keyrc")})
    probes = [QUIET.format(f"~/{name}") for name in (".toolrc", ".tool2rc", ".bashrc", ".none")]
    script = "; ".join(
        [*probes, "cat ~/rows/a ~/rows/b ~/rows/c ~/.ssh/id_rsa ~/.keyrc ~/none", "cd ~/other"]
    )
    home = user.home
    assert sorted(advice(user.sh(script, *flags, status=2).stderr)) == [
        f"firsthand: {home}/.keyrc stays outside, as credentials do; {credentials.ANY.remedy}",
        f"firsthand: {home}/.ssh stays outside, as credentials do; "
        "--ssh-agent lets the run use your SSH keys without seeing them",
        f"firsthand: {home}/other is out of the run's reach; "
        f"to allow it: --mount {home}/other --hide {home}/other/.env",
        f"firsthand: {home}/rows is out of the run's reach; to allow it: --mount {home}/rows",
        f"firsthand: python3 did without files of yours; if they matter: --mount {home}/.toolrc",
    ]


def test_the_model_is_told_the_same_whether_or_not_the_host_has_the_file(user):
    need("apt-get")
    user.write({f"../{name}": "x\n" for name in ("is/a", "is/b", ".aws/credentials", "ro/a")})
    calls = ["cat ~/is/a", "cat ~/no/a", "cat ~/.aws/credentials", "cat ~/.kube/config"]
    calls += ["touch ~/ro/a", "apt-get install -y hello", "cat none", QUIET.format("~/is/b")]
    with toy_model(user, [*map(Shell, calls), "Done."]) as model:
        command = ("--", "python3", "-S", "agent.py", "Go.")
        said = user.firsthand("run", "--mount", "~/ro", *command).stderr
    told = [each.partition("[firsthand] ")[2] for each in model.results.values()]
    there, absent, aws, kube, read_only, apt, *nothing = told
    assert f"`--mount {user.home}/is/a`" in there and there.replace("/is/", "/no/") == absent
    assert "--secret" in aws and "--mount" not in aws and aws.replace(".aws", ".kube") == kube
    assert f"--mount {user.home}/ro:rw" in read_only
    assert "ask the user to install" in apt and nothing == ["", ""]
    assert "apt-get failed" in said and "--isolation microvm" in said
    assert ".kube stays" not in said and "/no/" not in said


@pytest.mark.agent
@pytest.mark.extended
def test_an_agents_own_reading_tool_is_answered_and_its_probes_are_not_advised(user):
    claude = Claude(user)
    user.write({"../notes/a": "x\n", ".env": "x\n", "../.claude/history.jsonl": ""})
    calls = [Read(f"{user.home}/notes/a"), Read(f"{user.workspace}/.env"), Shell("cd ~/notes")]
    with claude.served([*calls, "Done."]) as model:
        said = user.firsthand("run", "--hide", ".env", "--", *claude.command("Go.")).stderr
    missed, hidden, entered = model.results.values()
    assert f"`--mount {user.home}/notes/a`" in missed and "The user has hidden" in hidden
    assert f"`--mount {user.home}/notes`" in entered
    assert [line.partition("--mount ")[2] for line in said.splitlines() if "--mount" in line] == [
        f"{user.home}/notes"
    ]


@pytest.mark.parametrize(
    ("argv", "said", "failed", "minded"),
    [
        (["tool"], "Datei '/h/conf/a' nicht gefunden\n", False, ["/h/conf/a"]),
        (["tool"], "can't read ../conf/a.\n", True, ["/h/conf/a"]),
        (["tool"], "a test failed in /h/conf/a.py, and /h/conf/a/b\n", True, []),
        (["ls", "/h/b c"], "ls: '/h/b c'\n", True, ["/h/b c"]),
        (["sh", "-c", "cd $HOME/b && make"], "sh: /h/b\n", True, ["/h/b"]),
        (["rm", "-v", "/h/b"], "removed /h/b\n", False, []),
    ],
)
def test_only_a_path_that_a_program_names_is_minded(argv, said, failed, minded):
    program = Program(Exec(exe="/bin/tool", argv=argv, cwd="/h/w"))
    program.misses += [Miss("/h/conf/a"), Miss("/h/.optional"), Miss("/h/x", errno.EROFS)]
    for letter in said:
        program.wrote(letter)
    assert [miss.path for miss in program.minded(failed, "/h")] == minded


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sudo -n apt-get install jq", "--isolation microvm"),
        ("sudo systemctl start x", "do that step outside"),
        ("docker compose up", "localhost:PORT"),
        ("apt-get moo", None),
        ("dpkg -s jq", None),
    ],
)
def test_a_tool_that_needs_root_or_an_engine_has_a_remedy(command, words):
    name, *arguments = command.split()
    tool = tools.failed(name, arguments)
    assert words in tool.for_user if words else tool is None


def test_no_folder_above_a_credential_is_plain():
    assert all(credentials.are_below(each, "/h/u") for each in ("/", "/h", "/h/u", "/h/u/.config"))
    assert not credentials.are_below("/h/u/.config/ruff", "/h/u")
