"""A path pattern means the same in rules, in `protect` and in queries, and widens no exception."""

import collections
import functools
import random
import re
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace

import pytest

from firsthand.errors import FirsthandError
from firsthand.fork import policy as fork_policy
from firsthand.model import path_patterns
from firsthand.model.events.policy import Governed, Layer
from firsthand.policy import document, guard_messages, language, patterns
from firsthand.policy.layers import Settings
from firsthand.policy.patterns import Anchors
from firsthand.policy.reference import Evaluator, File
from firsthand.policy.tables import compile_tables
from support import evaluator
from support.machine import ANCHORS, Machine

PIECES = ["a", "b", "ab", "é", "1", "/", "/", "*", "/**/", "?", "[ab]", "[!a]", "[0-9]", "[é1]"]
NAMES = ["a", "b", "ab", "é", "1", "語", "🙂", "[ab]", "?", "aé"]


class NoDescriptors:
    def holds(self, pid):
        return []

    def bytes_read(self, pid):
        return 0


def refused(rules, *paths):
    """Those of the paths that one process can't read, when it tries each in turn."""
    judge, found = Evaluator(rules, ANCHORS, NoDescriptors()), []
    for node, path in enumerate(paths, 1):
        if judge.open(1, File(path, node), True, False):
            found.append(path)
        else:
            judge.opened(1, File(path, node), True, False, False)
    return found


def by_names(wanted, names):
    """The manual's meaning, a name at a time, with no regular expression of ours."""
    if not wanted:
        return True
    if wanted[0] == "**":
        return any(by_names(wanted[1:], names[at:]) for at in range(len(names)))
    return bool(names) and fnmatchcase(names[0], wanted[0]) and by_names(wanted[1:], names[1:])


def expected(pattern, path):
    """Each pattern is also taken literally."""
    literal = re.sub(r"[?\[]", r"[\g<0>]", pattern)
    found = path.split("/")[1:]
    for typed in (pattern, literal):
        wanted = [name for name in typed.split("/") if name]
        if pattern.startswith("/"):
            start = []
        elif "/" in pattern:
            start = ["w", "**"] if len(wanted) == 1 else ["w"]
        elif fnmatchcase("w", pattern):  # the workspace's own name does not stand for all in it
            start = ["w", "**"]
            if fnmatchcase(found[-1], typed):
                return True
        else:
            start = ["**"]
        if by_names(start + wanted, found):
            return True
    return False


def test_the_tables_the_matcher_and_the_manual_agree_on_random_patterns(tmp_path):
    make = functools.partial(evaluator.Native, evaluator.build(tmp_path))
    rng, seen = random.Random(0), collections.Counter()
    for _ in range(600):
        pattern = re.sub(r"\*+(?!/)", "*", "".join(rng.choices(PIECES, k=rng.randint(1, 4))))
        if re.search(r"(?<!/)\*\*|\*{3}|^\*$", pattern) or len(re.findall("[?!]", pattern)) > 3:
            continue
        rules = language.parse(f'rule r: block read file "{pattern}"')
        machine = Machine(rng, make, rules, collections.Counter())
        matches = path_patterns.matcher([pattern], "/w", "/h").fullmatch
        exactly = path_patterns.regex([path_patterns.exact_glob(pattern, "/w", "/h")]).fullmatch
        for _ in range(40):
            path = rng.choice(["/w/", "/w/", "/"])
            path += "/".join(rng.choices(NAMES, k=rng.randint(1, 4)))
            in_tables = bool(machine.both("open", 1, File(path, 5), True, False))
            assert in_tables == bool(matches(path)) == expected(pattern, path), (pattern, path)
            assert in_tables or not exactly(path), (pattern, path)
            seen[in_tables, bool(exactly(path))] += 1
        machine.native.free()
    assert len(seen) == 3 and min(seen.values()) > 500, seen


INSIDE = "/w/config/prod/db.yaml"
RULE = 'rule r: block read file "config/prod"'


def test_a_folder_covers_its_contents_in_a_rule_and_under_protect():
    read = document.parse(f"protect: [config/prod]\nrules: |\n  {RULE}\n", "p")
    protected = path_patterns.matcher([read.protect[0].value], "/w", "/h", names_in="/w")
    paths = ["/w/config/prod", INSIDE, "/w/config/production", "/w/x/config/prod"]
    assert refused(read.rules, *paths) == list(filter(protected.fullmatch, paths)) == paths[:2]


@pytest.mark.parametrize(
    "text",
    [
        f"policy: |\n  {RULE}\n",
        f"rules: {{r: {{ifc: '{RULE}'}}}}\ndomains: {{d: {{bind: [{{rule: r, mode: default}}]}}}}",
        f"rules: |\n  {RULE}{document.EXACT_PATHS}",
    ],
)
def test_actplanes_files_and_recorded_exact_policies_keep_their_meaning(text):
    rules = document.parse(text, "p").rules
    assert refused(rules, "/w/config/prod", INSIDE) == ["/w/config/prod"]


@pytest.mark.parametrize("pattern", ["config/prod", "prod", "config/*", "config/prod/d?.yaml"])
@pytest.mark.parametrize(
    "rules",
    [
        'rule r: block read file "/w/out" block read file "**/db.yaml" unless target "{}"',
        'source OK = file "{}" rule r: block read file "/w/out" if not OK',
    ],
)
def test_an_exception_covers_no_more_than_it_spells_out(rules, pattern):
    found = refused(language.parse(rules.format(pattern)), INSIDE, "/w/out")
    assert found == [INSIDE] * ("unless" in rules) + ["/w/out"]


def test_a_source_covers_a_folders_contents_unless_another_block_excuses_by_its_label():
    source = language.parse('source A = file "config/prod"')
    for when in ("A", "not A"):
        rule = language.parse(f'rule r: block read file "/w/out" if {when}')
        assert refused(source + rule, INSIDE, "/w/out") == ["/w/out"]


def test_an_untrusted_layer_cannot_narrow_a_source_by_using_its_label_with_not():
    settings = Settings("/w", "/h")
    higher = 'source S = file "config/prod" rule r: block read file "/w/out" if S'
    for name, rules in (("user", higher), ("project", 'rule mine: block exec "x" if not S')):
        settings.add(Layer(name, name, "", name == "user"), f"rules: |\n  {rules}\n")
    assert refused(settings.rules, INSIDE, "/w/out") == ["/w/out"]


def test_a_fork_reads_a_policy_as_its_parent_did(tmp_path):
    layers, texts = [Layer("project", "/w/firsthand.yaml", "")], [f"rules: |\n  {RULE}"]
    for fields, found in (({}, []), ({"exact_paths": False}, [INSIDE])):
        recorded = iter([Governed(layers=layers, texts=texts, **fields)])
        parent = SimpleNamespace(is_bundle=False, events=lambda kinds, it=recorded: it)
        origin = SimpleNamespace(parent=parent, workspace="/w", request=SimpleNamespace(policy=""))
        _, path = fork_policy.files(origin, tmp_path)[-1]
        assert refused(document.parse(Path(path).read_text(), path).rules, INSIDE) == found


def test_a_folders_rule_is_enforced_in_a_run_and_in_its_fork(user):
    user.write(
        {"firsthand.yaml": f"rules: |\n  {RULE}\n", "config/prod/db": "x", "config/dev": "y"}
    )
    assert user.sh("cat config/prod/db config/dev; true").stdout == "y"
    assert user.firsthand("fork", "last", "--step", 1).stdout == "y"


def test_a_name_above_the_workspace_does_not_stand_for_every_file():
    matches = path_patterns.matcher(["src"], "/h/src/app", "/h").fullmatch
    assert matches("/h/src/app/src/a.py") and not matches("/h/src/app/README.md")


def test_a_folder_that_is_a_link_outside_the_workspace_covers_where_it_leads(monkeypatch):
    monkeypatch.setattr(patterns.os.path, "realpath", lambda it: it.replace("/.aws", "/dot/aws"))
    for pattern in ("~/.aws", "~/.aws/"):
        rules = language.parse(f'rule r: block read file "{pattern}"')
        assert refused(rules, "/h/dot/aws/key") == ["/h/dot/aws/key"]


def test_an_older_hard_link_is_found_in_a_folder_that_a_pattern_covers(tmp_path):
    (tmp_path / "vault1").mkdir()
    (tmp_path / "vault1/key").write_text("x")
    (tmp_path / "copy").hardlink_to(tmp_path / "vault1/key")
    rules = language.parse('rule r: block read file "./vault[0-9]"')
    [message] = guard_messages.aliases(rules, Anchors(str(tmp_path), "/h"), "")
    assert b"vault1/key" in message


def test_too_many_wildcards_for_one_character_are_refused_with_a_remedy():
    with pytest.raises(FirsthandError, match="at most 3") as raised:
        compile_tables(language.parse('rule r: block read file "????.log"'), ANCHORS)
    assert "[0-9]" in raised.value.remedy
