"""The part that hides files. It does so with a rule, since a mount would cover only the file that
is there at the start, and only until an editor replaces it."""

import dataclasses
import os
import shlex

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation.plan import Plan
from firsthand.model import path_patterns
from firsthand.model.events import Event
from firsthand.model.events.policy import Verdict
from firsthand.model.spec import RunSpec
from firsthand.policy.layers import Settings
from firsthand.policy.syntax import HIDE, Clause, Expression, Pattern, Place, Rule, Rules, Source
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.hiding import in_git, search
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

_MOST_NAMED = 5
_TOLD = (
    "The user has hidden {path} from this run, so it can't be read, written, moved or linked. "
    "Go on without it, and don't look for a way round."
)
_AND_TRACKED = " If git stops at it, leave it out: `git add -A -- {spec}`."
_TRACKED = (
    "--hide: git tracks {paths}, so the run can still read what was committed or staged; "
    "`git rm --cached` ends that for new commits only"
)
_CHANGED = (
    "--hide: git can't read the changes in {paths}, so `git add -A`, `git commit -a` and "
    "`git stash` fail inside. To prevent that, commit or stash them first, or run: "
    "git update-index --skip-worktree FILE"
)
_UNIGNORED = (
    "--hide: a ! line in .gitignore names {paths}, which git can't read, so `git add -A` and "
    "`git stash -u` fail inside. To prevent that, commit it or take that line out"
)


class Hiding(Part):
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        plan: Plan,
        explanations: Explanations,
        policy: Settings | None,
    ) -> None:
        _check(spec)
        self._spec, self._recording, self._plan = spec, recording, plan
        self._explanations = explanations
        self._hidden = search.find(spec, plan)
        self.patterns = tuple(self._hidden.patterns)
        self._matches = path_patterns.matcher(self.patterns, spec.workspace, spec.home).fullmatch
        self._tracked: list[str] = []
        self._changed: list[str] = []
        self._unignored: list[str] = []
        self._standing = policy.options.for_every_project if policy else set()
        self._in_policy = policy.options.lists.get("hide", []) if policy else []

    def added_to(self, policy: Settings | None) -> Settings:
        place = Place(HIDE)
        named = [Pattern(text.from_os(each), place=place, exact=False) for each in self.patterns]
        clauses = [
            Clause(effect="block", operation=operation, target=pattern)
            for pattern in named
            for operation in ("open", "write", "exec")
        ]
        # A new hard link carries its file's label. It would be a plain file to the next run.
        anywhere, labelled = Pattern("/**"), Expression("label", HIDE)
        clauses.append(Clause(effect="block", operation="write", target=anywhere, when=labelled))
        sources = tuple(Source(HIDE, "file", pattern) for pattern in named)
        policy = policy or Settings(self._spec.workspace, self._spec.home)
        own = Rules((Rule(HIDE, tuple(clauses)),), sources)
        return dataclasses.replace(policy, rules=policy.rules + own)

    def prepare(self) -> None:
        plan, spec, files = self._plan, self._spec, self._hidden.files
        found = in_git.repositories(spec.workspace, files, spec.home)
        plan.unreadable += files
        whole = [os.path.normpath(os.path.join(spec.workspace, each)) for each in self.patterns]
        plan.git_ignores += in_git.ignore_lines(whole, [each.top for each in found])
        for each in found:
            tracked = list(filter(self._matches, in_git.tracked(each)))
            self._tracked += tracked
            if not spec.parent:
                self._changed += in_git.changed(each, tracked)
                self._unignored += in_git.unignored(each, sorted(set(files) - set(tracked)))
        if self._tracked:
            # In a copy or under gVisor every inode is new, so git would have to read the file.
            plan.git_settings |= {"core.checkstat": "minimal", "core.trustctime": "false"}

    def start(self) -> None:
        if self._spec.parent:
            return
        notice = self._recording.notice
        for typed in self._hidden.unmatched:
            if typed not in self._standing:
                words = f"--hide {typed!r} matches nothing in the workspace or a mount yet"
                # As a flag it is likely a slip, which leaves the file that was meant readable.
                notice("files", text.from_os(words), is_safeguard=typed not in self._in_policy)
        told = {_TRACKED: self._tracked, _CHANGED: self._changed, _UNIGNORED: self._unignored}
        for words, paths in told.items():
            if names := [path.removeprefix(f"{self._spec.workspace}/") for path in paths]:
                named = ", ".join(map(text.printable, map(text.from_os, names[:_MOST_NAMED])))
                named += " and more" * (len(names) > _MOST_NAMED)
                notice("files", words.format(paths=named), is_safeguard=words is _TRACKED)

    def sift(self, events: list[Event]) -> None:
        """The refused act stays in the record. Its verdict would be an alarm at every `grep -r`."""
        verdicts = [each for each in events if type(each) is Verdict and each.rule == HIDE]
        for verdict in verdicts:
            path = text.to_os(verdict.target)
            words = _TOLD.format(path=verdict.target if self._matches(path) else "that file")
            if path in self._tracked or path in self._unignored:
                words += _AND_TRACKED.format(spec=shlex.quote(f":!{verdict.target}"))
            self._explanations.tell(verdict, words, verdict.target)
        if verdicts:
            events[:] = [e for e in events if type(e) is not Verdict or e.rule != HIDE]


def _check(spec: RunSpec) -> None:
    if not spec.isolated:
        raise FirsthandError(
            f"--hide needs a sandbox, and --isolation {spec.isolation} has none",
            "Leave one of the two out. Nothing was run.",
        )
    if spec.sensor == "ebpf":
        raise FirsthandError(
            "--hide is enforced by the supervisor, and not with --sensor ebpf",
            "Leave --sensor out. Nothing was run.",
        )
