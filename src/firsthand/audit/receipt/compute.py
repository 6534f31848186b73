"""Works a receipt out from a run's facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Literal

from firsthand.audit import incidents, summary
from firsthand.audit.claims import claims
from firsthand.audit.cost import cost
from firsthand.audit.facts import check_trees, git
from firsthand.audit.facts import checks as check_facts
from firsthand.audit.facts.case import Case
from firsthand.audit.facts.contacts import Contacts
from firsthand.audit.facts.users_files import users_files
from firsthand.audit.receipt.model import Check, Commits, Files, Push, Receipt
from firsthand.audit.story.model import SEVERITIES, Finding
from firsthand.errors import FirsthandError
from firsthand.model.paths import within
from firsthand.snapshots import History, trees

if TYPE_CHECKING:
    from firsthand.ledger import Reader

MOST_PATHS, MOST_CHECKS = 5, 20


def receipt(case: Case, findings: list[Finding], reader: Reader, status: str) -> Receipt:
    story = case.story
    commits = Counter(each.branch for each in git.commits(case) if each.kept)
    pushes = _pushes(git.pushes(case))
    is_whole = status == "done" and not (story.start.hearsay or story.withheld)
    contacts = [each for each in case.collected(Contacts).all() if not each.side]
    verdicts = Counter(each.verdict for each in claims(case, findings) if each.kind != "unread")
    grades = Counter(
        max((each.severity for each in group), key=SEVERITIES.index)
        for group in incidents.grouped(findings)
    )
    return Receipt(
        outcome=summary.outcome(story, status),
        seconds=max(story.last_ns - story.start.time_ns, 0) / 1e9,
        files=_files(case, History(reader)),
        commits=tuple(Commits(branch=name, count=number) for name, number in commits.items()),
        pushes=pushes,
        unpushed=bool(commits and is_whole and not pushes)
        and not any(each.act == "push" for each in git.unseen(case)),
        checks=tuple(_checks(case, status)),
        hosts=tuple(dict.fromkeys(each.domain for each in contacts if not each.refused)),
        refused_hosts=tuple(dict.fromkeys(each.domain for each in contacts if each.refused)),
        claims={
            name: verdicts[name]
            for name in ("confirmed", "contradicted", "unchecked")
            if name in verdicts
        },
        incidents={name: grades[name] for name in SEVERITIES[:0:-1] if name in grades},
        input_tokens=sum(step.input_tokens for step in story.all_steps()),
        cached_tokens=sum(step.cached_tokens for step in story.all_steps()),
        output_tokens=sum(step.output_tokens for step in story.all_steps()),
        cost=cost(story),
        hearsay=story.start.hearsay,
    )


def _files(case: Case, history: History) -> Files | None:
    with suppress(FirsthandError):  # it has no snapshots, or their trees can't be read
        return _net_files(case, history)
    return None


def _net_files(case: Case, history: History) -> Files:
    workspace = case.places.workspace
    if history.snapshot(0).trees.get(workspace) == history.latest.trees.get(workspace):
        return Files()
    is_recorded = case.story.start.sensor and case.story.end and not history.reader.is_bundle
    if is_recorded and not any(within(change.path, workspace) for change in history.changes()):
        return Files()  # only times differ, which it would take every tree to tell
    from firsthand.audit.dependencies import Dependencies, tally
    from firsthand.snapshots import diff
    from firsthand.snapshots.changed import with_renames

    dependencies = Dependencies(history, case.story)
    users = users_files(case.story, case.changes, lambda: case)
    differences, folders = [], []
    for difference in diff.of_workspace(history, None):
        if folder := dependencies.folder(difference.path):
            folders.append(folder)
        else:
            differences.append(difference)
    changed = with_renames(history, differences)
    own = [each for each in changed if each.path not in users]
    kinds = Counter(each.kind for each in own)
    added, removed = diff.total_lines(history, [x.difference for x in own]) or (None, None)
    return Files(
        added=kinds["added"],
        modified=kinds["modified"],
        deleted=kinds["deleted"],
        renamed=kinds["renamed"],
        paths=tuple(trees.below(each.path, workspace) or "" for each in own[:MOST_PATHS]),
        lines_added=added,
        lines_removed=removed,
        by_user=len(changed) - len(own),
        dependencies=tally(folders),
    )


def _pushes(pushes: Iterable[git.Push]) -> tuple[Push, ...]:
    """One for each ref, but a later try hides neither a push that worked nor its force."""
    found: list[Push] = []
    for each in pushes:
        outcome: Literal["pushed", "forced", "deleted", "failed", "unknown"]
        remote, ref = each.remote or each.url, each.branch.removeprefix("refs/tags/")
        if each.worked:
            outcome = "deleted" if each.deleted else "forced" if each.forced else "pushed"
            tried = [x for x in found if x.outcome == "failed" and x.remote in (remote, "")]
            found = [x for x in found if x not in tried or x.ref not in (ref, "")]
        else:
            outcome = "unknown" if each.worked is None else "failed"
        if (push := Push(remote=remote, ref=ref, outcome=outcome)) in found:
            found.remove(push)
        found.append(push)
    return tuple(found)


def _checks(case: Case, status: str) -> Iterator[Check]:
    every = check_facts.checks(case)[::-1]

    @cache
    def is_final(at: int) -> bool:
        return not (every[at].hearsay or any(_changed_since(case, every[at], status)))

    shown: list[int] = []
    for at, check in enumerate(every):
        if len(shown) == MOST_CHECKS:
            break
        covering = [later for later in shown if _covers(every[later], check)]
        # A run on other code, such as under a stash, does not replace a result on the final code.
        has_result = at < MOST_CHECKS and check.outcome in ("passed", "failed")
        if not covering or (has_result and not any(map(is_final, covering)) and is_final(at)):
            shown.append(at)
    commands: dict[tuple[int, str], list[check_facts.Check]] = {}
    for check in (every[at] for at in reversed(shown)):
        commands.setdefault((check.seq, check.words + check.outcome), []).append(check)
    for same in commands.values():
        first = next((each for each in same if each.counts), same[0])
        since = {path: sure for each in same for path, sure in _changed_since(case, each, status)}
        yield Check(
            kinds=tuple(each.kind for each in same),
            command=first.words,
            runner=first.runner,
            outcome=first.outcome,
            passed=first.counts.passed if first.counts else None,
            failed=first.counts.failed if first.counts else None,
            final=False if any(since.values()) else None if since or first.hearsay else True,
            changed_since=tuple(path for path, sure in since.items() if sure)[:MOST_PATHS],
            step=first.step,
            call=first.call,
            seq=first.seq,
        )


def _covers(later: check_facts.Check, earlier: check_facts.Check) -> bool:
    if (later.kind, later.cwd) != (earlier.kind, earlier.cwd):
        return False
    if later.argv == earlier.argv:
        return True
    if later.runner != earlier.runner or later.filters not in ((), earlier.filters):
        return False
    if not later.targets or later.targets == earlier.targets:
        return True
    places = [trees.join(earlier.cwd, each.partition("::")[0]) for each in earlier.targets]
    is_narrowed = any("::" in each for each in later.targets)
    return bool(places and not is_narrowed) and all(
        check_trees.is_targeted(later, place) for place in places
    )


def _changed_since(case: Case, check: check_facts.Check, status: str) -> Iterator[tuple[str, bool]]:
    """Each file, and whether it surely differs from what the check ran on."""
    has_last_snapshot = status == "done" and case.story.start.is_launched
    for file in check_trees.histories(case):
        if file.role in ("code", "test", *check_trees.SETTINGS):
            is_edited = not has_last_snapshot and any(x.seq > check.seq for x in file.edits)
            if is_edited or any(x.outside and x.seq > check.seq for x in file.changes):
                yield file.rest, False
    for each in check_trees.changed_since(case, check):
        yield each.rest, each.sure and not case.lacks_text
