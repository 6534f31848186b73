"""Keys of a policy file that stand for flags of `run`."""

import jsonschema
import pytest
from ruamel.yaml import YAML

from firsthand import isolation
from firsthand.errors import FirsthandError
from firsthand.model import path_patterns
from firsthand.model.events.policy import Layer
from firsthand.model.options import Options
from firsthand.policy import run_keys
from firsthand.policy.layers import Settings
from support.servers import Web
from support.user import REPOSITORY

EVERY_KEY = """\
isolation: gvisor
sensor: ebpf
record: lite
hide: ["*.pem"]
env: [A, B=1]
ssh_agent: yes
gpg_agent: true
sandbox: daily
rootfs: ~/images/one
save_settings: true
unread_hosts: bank.example
publish: [3000]
secrets:
  ONE: one.example
  TWO: {host: [two.example, too.example], command: pass show two}
gh_login: true
connectors: true
review: true
hash_only: data
untrusted_prompt: true
fail_on: medium
pause_on_calls: "git push*"
pause_on_finding: high
signing_key: key.pem
"""
VALUE = "tok-9f8e7d6c5b4a39281706f5e4"


def load(trusted=True, **texts):
    settings = Settings("/w", "/h")
    for name, text in texts.items():
        settings.add(Layer(name, f"/{name}/f.yaml", "", trusted or name != "project"), text)
    return settings


def changed(settings, derived=False, **flags):
    """The options that differ from their defaults."""
    plain = Options(command=["true"], workspace="/w")
    options = settings.apply(Options.of({"command": ["true"], "workspace": "/w", **flags}), derived)
    values = {name: getattr(options, name) for name in run_keys.ALL}
    return {name: x for name, x in values.items() if x not in ([], getattr(plain, name))}


def test_every_key_becomes_its_option():
    schema = YAML().load(REPOSITORY / "src/firsthand/policy/schema.json")
    jsonschema.validate(YAML().load(EVERY_KEY), schema)
    found = changed(load(user=EVERY_KEY), env=["C"])
    assert found.keys() == run_keys.ALL.keys() - {"image"}  # which would replace rootfs
    assert found["env"] == ["A", "B=1", "C"] and found["publish"] == [3000]
    assert found["secrets"] == ["ONE=one.example", "TWO=two.example", "TWO=too.example"]
    assert found["secret_commands"] == ["TWO=pass show two"]
    assert (found["rootfs"], found["signing_key"]) == ("/h/images/one", "/user/key.pem")
    assert found["ssh_agent"] is True and found["fail_on"] == "medium"
    assert set(run_keys.KEYS["isolation"].choices) == set(isolation.KINDS)


def test_the_last_layer_to_name_a_system_chooses_it():
    assert changed(load(user="rootfs: /one", project="image: box:1")) == {"image": "box:1"}
    assert changed(load(user="image: box:1"), rootfs="/one") == {"rootfs": "/one"}
    assert changed(load(False, user="rootfs: /one", project="image: box:1")) == {"rootfs": "/one"}
    with pytest.raises(FirsthandError, match="both name the system"):
        load(user="rootfs: /one\nimage: box:1")


def test_an_untrusted_file_only_narrows():
    settings = load(False, project=EVERY_KEY)
    assert changed(settings) == {
        "isolation": "gvisor",
        "hide": ["./**/*.pem"],
        "review": True,
        "untrusted_prompt": True,
        "fail_on": "medium",
    }
    assert "ssh_agent: true" in settings.ignored
    strict = "isolation: gvisor\nreview: true\nfail_on: low\nssh_agent: true"
    loose = "isolation: namespaces\nreview: false\nfail_on: none\nssh_agent: false"
    found = changed(load(False, user=strict, project=loose))
    assert found == {"isolation": "gvisor", "review": True, "fail_on": "low"}


@pytest.mark.parametrize(
    "pattern", ["guard.sh", "**/guard.sh", "**", "*", "~/guard.sh", "/h/*", "../h/*", "a/../../h"]
)
def test_an_untrusted_file_hides_nothing_outside_its_workspace(pattern):
    hide = changed(load(False, project=f'hide: "{pattern}"')).get("hide", [])
    hidden = path_patterns.matcher(hide, "/w", "/h").fullmatch
    assert not hidden("/h/guard.sh")
    assert bool(hidden("/w/a/guard.sh")) == (pattern[0] in "g*")


@pytest.mark.parametrize("layer", ["project", "given"])
def test_only_the_users_own_file_gives_commands_no_isolation_or_a_signing_key(layer):
    text = "isolation: none\nsigning_key: k\nsecrets: {A: {command: ./steal}}"
    settings = load(**{layer: text})
    assert changed(settings) == {} and len(settings.notices) == 3
    assert changed(load(user=text)).keys() == {"isolation", "signing_key", "secret_commands"}


@pytest.mark.parametrize(
    "spelled",
    [
        "  A: {command: echo hunter2, host: a.test}\n",
        "  A:\n    command: |\n      echo é\n      echo hunter2\n\n    host: a.test\n",
        "  A:\n    command: &c 'echo\n      hunter2' # n\n    host: a.test\n  B: {command: *c}\n",
    ],
)
def test_the_recorded_policy_has_no_secrets_command(spelled):
    recorded = run_keys.without_commands(f"# é\nsecrets:\n{spelled}hide: [x]\n")
    assert "hunter2" not in recorded
    read = YAML(typ="safe").load(recorded)
    assert read["secrets"]["A"] == {"command": "not-recorded", "host": "a.test"}
    assert read["hide"] == ["x"]


def test_a_flag_has_the_last_word_even_with_the_default_value():
    settings = load(user="isolation: gvisor\nreview: true\nfail_on: low")
    assert changed(settings, isolation="namespaces", review=False, fail_on="") == {}


@pytest.mark.parametrize(
    ("locked", "text", "flags"),
    [
        (
            "isolation: gvisor\nlock: isolation",
            "isolation: namespaces",
            {"isolation": "namespaces"},
        ),
        ("review: true\nlock: review", "review: false", {"review": False}),
        ("lock: env", "env: A", {"env": ["A"]}),
        ("lock: secrets", "secrets: {A: {command: b}}", {"secret_commands": ["A=b"]}),
        ("lock: hosts", "secrets: {A: a.example}", {"secrets": ["A=a.example"]}),
        ("lock: hosts", "unread_hosts: a.example", {"unread_hosts": ["a.example"]}),
        ("lock: hosts", "gh_login: true", {"gh_login": True}),
        ("lock: mounts", "gpg_agent: true", {"gpg_agent": True}),
        ("lock: mounts", "isolation: none", {"isolation": "none"}),
    ],
)
def test_a_lock_binds_lower_files_and_flags(locked, text, flags):
    with pytest.raises(FirsthandError, match="is locked"):
        load(organisation=locked, user=text)
    with pytest.raises(FirsthandError, match="is locked"):
        changed(load(organisation=locked), **flags)


def test_a_lock_on_a_rule_is_no_lock_on_the_key_of_that_name():
    settings = load(user="rules: 'rule env: block exec \"env\"'\nlock: env")
    assert changed(settings, env=["A"]) == {"env": ["A"]}


def test_a_fork_takes_only_what_hides_and_a_locked_isolation():
    assert changed(load(user=EVERY_KEY), derived=True) == {"hide": ["*.pem"]}
    locked = load(organisation="isolation: gvisor\nlock: [isolation, env]")
    assert changed(locked, True, env=["PATH=/bin"]) == {"isolation": "gvisor", "env": ["PATH=/bin"]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("review: maybe", "true or false"),
        ("isolation: gvisr", "Did you mean `gvisor`"),
        ("pause_on_calls: git\xa0push", "no-break space"),
        ("publish: 70000", "not a port"),
        ("env: ['A B']", "NAME=VALUE"),
        ("ssh-agent: true", "Did you mean `ssh_agent`"),
        (f"secrets: ['{VALUE}']", "never goes in this file"),
        ("secrets: {A: }", "no host"),
    ],
)
def test_a_wrong_value_is_explained(text, words):
    with pytest.raises(FirsthandError, match=words) as raised:
        load(user=text)
    assert "f.yaml:1:" in str(raised.value) and VALUE not in str(raised.value)


def test_a_secret_comes_from_the_users_command_and_never_from_the_workspaces(user, resolve):
    resolve("api.example.test")
    user.env["COLOUR"] = "green"
    own = """
        env: [COLOUR, NOT_SET]
        review: true
        secrets:
          TOKEN: {host: "http://api.example.test", command: cat ~/vault}
          ABSENT: other.example
          SPELLED: {host: "http://api.example.test", command: "echo spelled-in-the-file | rev"}
    """
    user.write({"../vault": VALUE + "\r\n", "../dotfiles/firsthand.yaml": own})
    (user.home / ".config/firsthand").mkdir(parents=True)
    (user.home / ".config/firsthand/firsthand.yaml").symlink_to("../../dotfiles/firsthand.yaml")
    user.write({"firsthand.yaml": "isolation: none\nsecrets: {B: {command: touch ~/ran}}"})
    assert "only your own policy file" in user.firsthand("policy", "trust").stdout
    script = """echo $COLOUR $TOKEN; touch made; echo >>~/dotfiles/firsthand.yaml
        curl -s -H "X-Token: $TOKEN" http://api.example.test"""
    with Web({"*": b"hello"}, port=80) as web:
        done = user.sh(script, "--no-review", "--mount", "~/dotfiles:rw")
    assert done.stdout.startswith("green ") and VALUE not in done.stdout
    assert VALUE in str(web.received[0].headers)
    assert "ABSENT is not exported" in done.stderr and "ignored isolation: none" in done.stderr
    assert (user.workspace / "made").exists() and not (user.home / "ran").exists()
    assert (user.home / "dotfiles/firsthand.yaml").read_text() == own
    recorded = user.firsthand("events", "last", "--json").stdout
    assert VALUE not in recorded and "spelled-in-the-file" not in recorded

    user.write({"key.sh": "#!/bin/sh\ntouch ~/ran\n"})
    refused = user.sh("true", "--secret-command", "TOKEN=./key.sh", status=125)
    assert "which the run could change" in refused.stderr and not (user.home / "ran").exists()


def test_a_run_cannot_write_the_users_policy_wherever_a_project_points(user):
    (user.home / ".config").mkdir()
    plant = "mkdir -p $0/firsthand; echo 'env: A=planted' >$0/firsthand/firsthand.yaml; true"
    user.env["XDG_CONFIG_HOME"] = str(user.workspace / ".config")
    script = f'sh -c "$0" .config; sh -c "$0" {user.home}/.config'
    user.firsthand("run", "--mount", "~/.config:rw", "--", "sh", "-c", script, plant)
    assert (user.workspace / ".config/firsthand/firsthand.yaml").exists()
    assert user.sh("echo $A").stdout == "\n"


def test_what_a_file_lends_and_this_machine_lacks_is_left_out(user):
    own = "ssh_agent: true\ngpg_agent: true\ngh_login: true\nhide: notes.txt"
    user.write({"../.config/firsthand/firsthand.yaml": own})
    user.env["SSH_AUTH_SOCK"] = str(user.home / "of-an-earlier-login")
    done = user.sh("echo ran $SSH_AUTH_SOCK")
    assert done.stdout == "ran\n"
    assert "has no public keys" in done.stderr and "gh is not logged in" in done.stderr
    assert "gh is not logged in" in user.sh("true", "--gh-login", status=125).stderr
    refused = user.sh("true", "--isolation", "none", status=125)
    assert "a policy file hides 'notes.txt'" in refused.stderr


def test_a_workspaces_variables_reach_the_run_and_no_command_on_the_host(user):
    gh = f"#!/bin/sh\necho $A $B $C $D $AWS_PROFILE >{user.home}/seen; echo {VALUE}\n"
    user.write({"../bin/gh": gh, "../.config/gh/hosts.yml": "github.com: {user: zoe}"})
    user.write({"../.config/firsthand/firsthand.yaml": "env: [A=own]\ngh_login: true"})
    user.write({"firsthand.yaml": "env: [B=project, C=project, AWS_PROFILE=team]"})
    user.env |= {"PATH": f"{user.home}/bin:{user.env['PATH']}", "B": "shell"}
    user.firsthand("policy", "trust")
    assert user.sh("echo $A $B $C $D", "--env", "D=flag").stdout == "own project project flag\n"
    assert (user.home / "seen").read_text() == "own shell flag team\n"
