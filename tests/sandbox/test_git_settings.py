"""The user's global git configuration applies inside, and its secrets stay out."""

import subprocess
import tempfile

import pytest

from support.screen import wait_for
from support.user import need

IDENTITY = "[user]\nname = Test\nemail = home@example.org\n"
COMMIT = "git add -A && git commit -qm one"


@pytest.fixture
def home(user):
    """Writes files in HOME."""
    need("git")
    user.outside("git", "init", "-q", "-b", "main")
    return lambda files: user.write({f"../{name}": content for name, content in files.items()})


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_commit_inside_is_the_commit_that_is_made_outside(user, home, saved):
    main = """
        [include]
            path = dotfiles/more
        [includeIf "gitdir:~/project/"]
            path = ~/dotfiles/work
        [includeIf "gitdir:~/elsewhere/"]
            path = ~/dotfiles/wrong
        [alias]
            save = "!f() { git add -A && git commit -qm \\"$(~/scripts/title)\\"; }; f"
        [filter "mask"]
            clean = sed -f \\"$HOME/my scripts/mask.sed\\"
    """
    more = "[core]\nexcludesFile = ~/.ignored\nattributesFile = ~/dotfiles/attributes\n"
    more += "hooksPath = ~/dotfiles/hooks\nsafecrlf\n"
    home(
        {
            ".gitconfig": saved(IDENTITY + main),
            ".config/git/config": saved("[user]\nname = Outranked\n[core]\nautocrlf = false\n"),
            "dotfiles/more": saved(more),
            "dotfiles/work": saved("[user]\nemail = zoë@work.example\n"),
            "dotfiles/wrong": "[user]\nemail = wrong@example.org\n",
            "dotfiles/ignored": saved(".env\n"),
            "dotfiles/attributes": "*.txt filter=mask\n",
            "dotfiles/hooks/.env": "canary\n",
            "dotfiles/diary": "canary\n",
            "scripts/hook": '#!/bin/sh\necho "by the hook" >> "$1"\n',
            "scripts/title": "#!/bin/sh\necho titled\n",
            "my scripts/mask.sed": "s/raw/masked/\n",
        }
    )
    (user.home / ".ignored").symlink_to("dotfiles/ignored")
    (user.home / "dotfiles/hooks/commit-msg").symlink_to("../../scripts/hook")
    user.write({".env": "A=1\n", "a.txt": "raw\n"})
    script = "git save && git show --format='%an %ae%n%B'"
    inside = user.sh(f"{script}; grep -rs canary ~; ! touch ~/dotfiles/hooks/x").stdout
    user.outside("sh", "-c", "rm -rf .git; git init -q")
    assert inside == user.outside("sh", "-c", script)
    assert inside.startswith("Test zoë@work.example\ntitled\nby the hook\n")
    assert "+masked" in inside and ".env" not in inside


def test_conditions_and_templates_hold_for_a_repository_or_branch_that_the_run_makes(user, home):
    settings = '[init]\ntemplateDir = ~/template\n[includeIf "onbranch:release"]\npath = release\n'
    home({".gitconfig": IDENTITY + settings, "release": "[user]\nname = Releaser\n"})
    home({"template/hooks/post-commit": "#!/bin/sh\ngit log --format=%an > by\n"})
    user.sh("git init -q -b release new && cd new && git commit -q --allow-empty -m one")
    assert (user.workspace / "new/by").read_text() == "Releaser\n"


def test_hooks_and_ignores_hold_in_a_folder_of_settings_that_is_a_link(user, home):
    settings = IDENTITY + "[core]\nhooksPath = ~/.config/git/hooks\n"
    home({"dotfiles/git/config": settings, "dotfiles/git/ignore": "*.log\n", ".config/a": ""})
    home({"dotfiles/git/hooks/pre-commit": "#!/bin/sh\ngit diff --cached --name-only; false\n"})
    (user.home / ".config/git").symlink_to("../dotfiles/git")
    assert user.sh(f"touch a.log b; {COMMIT}", status=1).stderr.startswith("b\n")


def test_lfs_stores_a_pointer(user, home):
    need("git-lfs")
    home({".gitconfig": IDENTITY})
    user.outside("git", "lfs", "install", "--skip-repo")
    user.write({".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "weights\n"})
    script = f"{COMMIT} && rm model.bin && git checkout -q . && cat model.bin"
    no_system = ("--env", "GIT_CONFIG_NOSYSTEM=1")  # where the package also sets the filter up
    assert user.sh(script, *no_system).stdout == "weights\n"
    assert user.outside("git", "show", "HEAD:model.bin").startswith("version https://git-lfs")
    user.outside("git", "lfs", "fsck")

    user.outside("git", "config", "--global", "lfs.storage", str(user.home / "lfs"))
    user.write({"model.bin": "more weights\n"})
    assert f"--mount {user.home}/lfs:rw" in user.sh(COMMIT, status=128).stderr
    (user.home / "lfs").mkdir()
    user.sh(COMMIT, "--mount", "~/lfs:rw")
    user.outside("git", "lfs", "fsck")


def test_secrets_in_the_configuration_stay_out(user, home):
    settings = {
        "url.https://canary1@git.example/.insteadOf": "work:",
        "url.https://me:canary2@git.example/team/.insteadOf": "team:",
        "http.https://git.example/.extraHeader": "X-Team: canary3",
        "http.proxy": "me:canary4@proxy.example:3128",
        "credential.helper": "store --file ~/logins",
        "credential.https://git.example.helper": "!echo password=canary5",
        "sendemail.smtpPass": "canary6",
        "github.token": "canary7",
        "jira.apiKey": "canary8",
        "tracker.login": "canary9Xk2Lq8Zr5Vb1Nw7T",
        "remote.backup.url": "https://me:p@canary10@git.example/a",
        "alias.a": "!curl -H 'Authorization: Bearer canary11' https://git.example",
        "alias.b": "!DEPLOY_TOKEN=canary12 deploy",
        "alias.c": "!curl -u me:canary13 https://git.example",
        "alias.d": "!curl -d @- https://git.example < ~/logins",
        "alias.e": "!curl 'https://git.example/?access_token=canary14'",
        "filter.crypt.clean": "crypt --password canary15",
        "alias.f": "!deploy --api-key canary17",
        "url.git@git.example:.insteadOf": "https://git.example/",
        "alias.token": "rev-parse --is-inside-work-tree",
    }
    home({".gitconfig": IDENTITY, "logins": "https://me:canary16@git.example\n"})
    for key, value in settings.items():
        user.outside("git", "config", "--global", key, value)
    script = "git config -l; grep -rs canar[y] ~ /run/firsthand; git ls-remote --get-url team:a"
    script += " && git ls-remote --get-url https://git.example/b"
    shown = user.sh(f"{script}; git token").stdout
    assert "canary" not in shown
    assert shown.endswith("https://git.example/team/a\nhttps://git.example/b\ntrue\n")

    user.write({".gitattributes": "*.txt filter=crypt\n", "plain.txt": "for no one\n"})
    said = user.sh("git b; git add plain.txt", status=128).stderr
    assert "alias.b holds a secret" in said and "filter.crypt.clean holds a secret" in said


def test_what_a_run_can_write_never_widens_the_next(user, home):
    home({"private/run": "#!/bin/sh\n# canary\n", "private/ini": "[a]\nb = canary\n"})
    user.write({"gitconfig": IDENTITY + "[alias]\nst = status\n"})
    (user.home / ".gitconfig").symlink_to("project/gitconfig")
    names = "core.hooksPath ~/private", "core.excludesFile ~/private/ini", "alias.x !~/private/run"
    settings = (*names, "include.path ~/private/ini")
    files = ".git/config", "gitconfig"
    user.sh(";".join(f"git config -f {file} {each}" for file in files for each in settings))
    assert "If not, remove it" in user.sh("true", status=125).stderr
    user.outside("git", "config", "--unset", "core.excludesFile")
    done = user.sh("git st -s; git config -l; grep -rs canar[y] ~ /run/firsthand; ls ~")
    assert "canary" not in done.stdout and "?? gitconfig" in done.stdout
    assert f"--mount {user.home}/private " in done.stderr
    assert "a.b=canary" in user.sh("git config -l", "--mount", "~/private").stdout
    user.sh("ln -sf ~/private/ini gitconfig")
    assert "canary" not in user.sh("git config -l").stdout


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_where_commits_cannot_be_signed_the_run_says_so_first(user, home, scope):
    home({".gitconfig": IDENTITY})
    assert "signed" not in user.sh("true").stderr
    user.outside("git", "config", scope, "commit.gpgSign", "true")
    said = user.sh(f"echo begun >&2; touch a; {COMMIT}").stderr
    assert "commits made in this run will not be signed" in said.partition("begun")[0]


@pytest.mark.root
@pytest.mark.privileged  # ssh-keygen makes no key for a user without an account
def test_with_the_ssh_agent_commits_are_signed(user, home):
    need("ssh-agent")
    settings = "signingKey = ~/key\n[gpg]\nformat = ssh\n[commit]\ngpgSign = true\n"
    home({".gitconfig": IDENTITY + settings})
    user.outside("ssh-keygen", "-qN", "", "-t", "ed25519", "-f", user.home / "key")
    with tempfile.TemporaryDirectory() as folder:
        user.env["SSH_AUTH_SOCK"] = path = f"{folder}/agent"
        agent = subprocess.Popen(
            ["ssh-agent", "-Da", path], env=user.env, stdout=subprocess.DEVNULL
        )
        user.started.append(agent)
        add = ["ssh-add", "-q", user.home / "key"]
        wait_for(lambda: subprocess.run(add, env=user.env).returncode == 0)
        done = user.sh(f"touch a; {COMMIT} && test ! -e ~/key", "--ssh-agent")
    assert "signed" not in done.stderr
    assert "SSH SIGNATURE" in user.outside("git", "cat-file", "commit", "HEAD")


def test_a_configuration_that_git_cannot_read_stops_the_run(user, home):
    home({".gitconfig": "[core\n"})
    assert f"Mend {user.home}/.gitconfig" in user.sh("true", status=125).stderr
