"""The user's own git, outside firsthand."""

import re
import shlex

from support.user import need

LINES = "".join(f"line {number}\n" for number in range(1, 21))


class Repository:
    def __init__(self, user):
        self.user = user
        need("git")
        (user.home / ".gitconfig").write_text(
            "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n"
        )

    def __call__(self, words, cwd=None):
        cwd = cwd or self.user.workspace
        return self.user.outside("git", *shlex.split(words), cwd=cwd).rstrip("\n")

    def lived_in(self):
        self("init -q")
        self.commit("first", {"a": LINES, "b": LINES, "src/c": LINES, ".gitignore": "*.log\n"})
        self("tag -a v1 -m v1")
        self("branch side")
        self.commit("second", {"d": "d\n"})
        return self

    def commit(self, title, files):
        self.user.write(files)
        self(f"add {' '.join(files)}")
        self(f"commit -qm {title}")

    def titles(self, rev="HEAD"):
        return self(f"log --format=%s {rev}").split()

    def status(self, cwd=None):
        return self("status --porcelain", cwd).splitlines()

    def standing(self):
        """All that a user would look at. The repository must be sound."""
        self("fsck --full --no-dangling --no-progress")
        return {
            "refs": self("for-each-ref"),
            "HEAD": self("rev-parse --symbolic-full-name HEAD") + self("rev-parse HEAD"),
            "stashes": self("stash list --format=%H"),
            "status": self.status(),
            "staged": self("diff --cached"),
            "unstaged": self("diff"),
        }


def undo_of(done):
    """The command that takes back an undo, an apply or a restore."""
    return re.search(r"to undo this: firsthand (.*)", done.stdout)[1].split()


def edit(user, name, old, new):
    path = user.workspace / name
    path.write_text(path.read_text().replace(f"{old}\n", f"{new}\n"))
