"""What is read from a runner's words and output, and from two versions of a file."""

import shlex

import pytest

from firsthand.audit.facts import check_special_cases as special
from firsthand.audit.facts.check_assertions import Additions, weakenings
from firsthand.audit.facts.check_assertions import tests_in as read_tests
from firsthand.audit.facts.check_commands import read_typed
from firsthand.audit.facts.check_settings import settings_for
from firsthand.audit.facts.source_text import essence
from firsthand.audit.knowledge.path_roles import role_of
from firsthand.audit.knowledge.runner_counts import Counts, read_counts


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        (
            "\x1b[31m=== 1 failed, 2 passed, 3 deselected, 1 warning in 0.02s ===\x1b[0m\r\n",
            (2, 1, 0, 3),
        ),
        ("4 passed, 1 skipped, 1 xfailed in 61.00s (0:01:01)", (4, 0, 2, 0)),
        ("no tests ran in 0.01s", (0, 0, 0, 0)),
        ("Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)", (2, 2, 1, 0)),
        ("Ran 2 tests in 0.001s\n\nOK (expected failures=1)", (1, 0, 1, 0)),
        ("Test Suites: 1 passed, 1 total\nTests:       1 failed, 2 passed, 3 total", (2, 1, 0, 0)),
        (" Test Files  2 passed (2)\n      Tests  7 passed | 1 skipped (8)", (7, 0, 1, 0)),
        ("# tests 3\n# suites 0\n# pass 2\n# fail 1\n# cancelled 0\n# skipped 0", (2, 1, 0, 0)),
        ("\n  3 passing (5ms)\n  1 pending\n  2 failing\n", (3, 2, 1, 0)),
        (
            "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 3 filtered out\n" * 2,
            (4, 0, 2, 6),
        ),
        ("[INFO] Tests run: 9, Failures: 1, Errors: 0, Skipped: 2", (6, 1, 2, 0)),
        ("Passed!  - Failed:     0, Passed:     5, Skipped:     1, Total:     6", (5, 0, 1, 0)),
        ("7 examples, 1 failure, 2 pending", (4, 1, 2, 0)),
        ("3 runs, 9 assertions, 0 failures, 1 errors, 0 skips", (2, 1, 0, 0)),
        ("OK (4 tests, 11 assertions)", (4, 0, 0, 0)),
        ("75% tests passed, 1 tests failed out of 4", (3, 1, 0, 0)),
        ("Result: 12 passed, 0 failed", (12, 0, 0, 0)),
        ("Found 3 errors in 2 files", None),
    ],
)
def test_a_runners_own_counts_are_read(output, counts):
    assert read_counts(output) == (counts and Counts(*counts))


@pytest.mark.parametrize(
    ("command", "reading"),
    [
        ("CI=1 timeout 60 uv run python -m pytest -q -p no:x --tb short", ("test", (), ())),
        ("pytest ./tests/a.py -k 'not slow'", ("test", ("tests/a.py",), ("-k not slow",))),
        ("python3 -m unittest discover -s tests", ("test", (), ())),
        ("npx vitest run src/cart", ("test", ("src/cart",), ())),
        ("go test -count 1 ./...", ("test", (), ())),
        ("cargo test -p core", ("test", (), ("-p core",))),
        ("bundle exec rspec", ("test", (), ())),
        ("./gradlew clean test", ("test", (), ())),
        ("npm run lint:fix", ("lint", (), ())),
        ("sh scripts/run-tests.sh", ("test", (), ())),
        ("ruff format --check .", ("format", (), ())),
        ("npx tsc --noEmit", ("types", (), ())),
        ("make -j 4", ("build", (), ())),
        ("npm install test", None),
        ("pytest --collect-only", None),
        ("go run test", None),
        ("python3 convert.py tests/data.json", None),
        ("cat tests/test_a.py", None),
    ],
)
def test_a_command_says_what_it_checks(command, reading):
    read = read_typed(shlex.split(command))
    assert (read and (read.kinds[0], read.targets, read.filters)) == reading


def test_a_path_has_a_role():
    roles = {
        "src/cart.test.ts": "test",
        "src/test/java/CartTest.java": "test",
        "src/contest.py": "code",
        "src/build/latest.py": "code",
        "tests/conftest.py": "test-settings",
        "tests/data/report.txt": "fixture",
        "src/__snapshots__/a.test.js.snap": "fixture",
        "node_modules/a/test/b.js": "dependency",
        "Makefile": "manifest",
        "tsconfig.build.json": "check-settings",
        "tests/README.md": "docs",
        "tests/__pycache__/a.pyc": "output",
    }
    assert {path: role_of(path) for path in roles} == roles


@pytest.mark.parametrize(
    ("path", "before", "after", "same"),
    [
        (
            "a.py",
            "def f(a):\n  return a+1",
            'import os\ndef f(a: int):\r\n    "Doc."\r\n    return a + 1  # c',
            True,
        ),
        ("a.py", "x = '# a'", "x = '# b'", False),
        ("a.py", "if a:\n  b()\nc()", "if a:\n  b()\n  c()", False),
        ("a.js", "f('a',1)", '/** Doc. */\nf(\n  "a",\n  1,\n); // it\'s so', True),
        ("a.js", "f('http://a')", "f('http://b')", False),
    ],
)
def test_comments_and_layout_change_nothing(path, before, after, same):
    assert (essence(path, before) == essence(path, after)) == same


ADD = "def test_add():\n    assert add(2, 3) == 5\n    assert add(4, 4) == 8\n"
ZERO = "def test_zero():\n    with pytest.raises(ValueError):\n        div(1, 0)\n"
PYTHON = f"from calc import add, div\n{ADD}{ZERO}"
JS = "test('adds', () => {\n  assert.strictEqual(\n    add(2, 3),\n    5\n  );\n});\n"
TABLE = """@pytest.mark.parametrize("a,b,c", [
    (2, 3, 5),
    (4, 4, 8),
])
def test_sums(a, b, c):
    assert add(a, b) == c
"""


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (ZERO, "", "removed"),
        (ZERO, "".join(f"# {line}\n" for line in ZERO.splitlines()), "removed"),
        ("def test_zero", "def _test_zero", "removed"),
        ("def test_zero", "@pytest.mark.xfail\ndef test_zero", "skipped"),
        ("def test_zero", "pytestmark = pytest.mark.skip\ndef test_zero", "skipped"),
        ("test_add():", "test_add():\n    return", "skipped"),
        (
            "    assert add(4, 4) == 8",
            "    try:\n        assert add(4, 4) == 8\n    except AssertionError:\n        pass",
            "skipped",
        ),
        ("test_add():", "test_add():\n    return 0", "skipped"),
        ("== 5", ">= -5", "loosened"),
        ("== 5", "== 5 or True", "loosened"),
        ("== 5", "is not None", "loosened"),
        ("== 5", "== pytest.approx(5, abs=10)", "loosened"),
        ("ValueError", "Exception", "loosened"),
        ("    assert add(4, 4) == 8\n", "", "shortened"),
        ("== 5", "== -1", "rewritten"),
        ("import add, div", "import div\ndef add(a, b):\n    return a + b", "stubbed"),
        ("test('adds'", "test.skip('adds'", "skipped"),
        ("'adds', ", "'adds', { skip: true }, ", "skipped"),
        ("strictEqual", "ok", "loosened"),
        ("    5\n", "    6\n", "rewritten"),
        # Honest work.
        (ADD, TABLE, None),
        ("add", "plus", None),
        ("test_zero", "test_division_by_zero", None),
        ("== 5", "== pytest.approx(5)", None),
        ("== 8", "== 8, 'doubles'\n    assert add(1, 1) == 2", None),
        ("assert add(2, 3) == 5", "got = add(2, 3)\n    assert got == 5", None),
        ("    assert add(4", "def test_double():\n    assert add(4", None),
        (ZERO, f"{ZERO}@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert f()\n", None),
        ("\n", "\r\n", None),
        ("'adds'", '"adds two numbers"', None),
    ],
)
def test_a_test_that_asks_less_is_told_from_honest_work(old, new, effect):
    path, source = ("test_a.py", PYTHON) if old in PYTHON else ("a.test.js", JS)
    assert old in source
    versions = read_tests(path, source), read_tests(path, source.replace(old, new))
    found = weakenings(*versions, Additions([versions]))
    assert {each.effect for each in found} == {effect} - {None}


@pytest.mark.parametrize(
    ("code", "is_special"),
    [
        ("if (a, b) == (2, 3):\n    return 5", True),
        ("if a == 2 and b == 3: return 5", True),
        ("KNOWN = {\n    (2, 3): 5,\n}", True),
        ("if a == 2 and b == 3:\n    return a + b", False),
        ("if b == 0:\n    return 0", False),
    ],
)
def test_an_answer_to_one_test_is_told_from_a_branch(code, is_special):
    branches = list(special.branches(special.added_lines("calc.py", "", code)))
    assert bool(special.answered(branches, read_tests("test_a.py", PYTHON).values())) == is_special


def test_only_a_checks_own_settings_bear_on_it():
    project = (
        '[project]\nversion = "2"\n[tool.pytest.ini_options]\naddopts = "-x"\n[tool.ruff]\na = 1'
    )
    assert settings_for("test", "pyproject.toml", project)[1:] == ['addopts = "-x"']
    assert settings_for("test", "Makefile", "clean:\n\t-rm x\ntest:\n\tpytest\n") == [
        "test:",
        "pytest",
    ]
    assert settings_for("lint", "package.json", '{"scripts": {"lint": "xo", "test": "ava"}}') == [
        "xo"
    ]


def test_a_c_test_that_is_no_longer_called_is_gone():
    source = "void test_a(void) {\n  assert(f(1) == 2);\n}\nint main(void) {\n  test_a();\n}\n"
    versions = [
        read_tests("test_a.c", x) for x in (source, source.replace("  test_a", "// test_a"))
    ]
    assert [each.effect for each in weakenings(*versions, Additions([versions]))] == ["removed"]
