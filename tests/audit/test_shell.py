import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand.model import shell


def simple(text):
    return [command.argv for command in shell.parse(text).commands]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a && b 'x y' | c; d", [("a",), ("b", "x y"), ("c",), ("d",)]),
        ("echo 'rm -rf /; x' # rm", [("echo", "rm -rf /; x")]),
        ('A=1 rm "$D/"* $(which x)', [("rm", "$D/*", "$(which x)"), ("which", "x")]),
        ("if a; then (b); fi", [("a",), ("b",)]),
        ("cat <<'E'\nrm x\nE\nls", [("cat",), ("ls",)]),
        ("cat <<E | wc -l\nx\nE", [("cat",), ("wc", "-l")]),
        ("eval 'a '\"'\"'b c'\"'\"", [("eval", "a 'b c'"), ("a", "b c")]),
        ("bash -o pipefail -lc 'a'", [("bash", "-o", "pipefail", "-lc", "a"), ("a",)]),
        ("echo $'a\\tb' c\\ d > f e", [("echo", "a\tb", "c d", "e")]),
        ("écho 漢字", [("écho", "漢字")]),
    ],
)
def test_text_is_read_as_bash_reads_it(text, expected):
    assert simple(text) == expected


def test_a_redirect_belongs_to_its_own_command():
    first, second = shell.parse("a < in && b >> out 2>&1").commands
    assert (first.reads, first.writes, second.reads, second.writes) == (("in",), (), (), ("out",))


@given(st.lists(st.text(st.characters(codec="ascii", min_codepoint=1)), max_size=5))
def test_quoted_words_come_back_exactly(words):
    assert simple(shlex.join(["printf", *words])) == [("printf", *words)]


@pytest.mark.parametrize("text", ["echo 'open", "echo " + "$(" * 5000, "eval " * 2000 + "x"])
def test_what_is_not_understood_is_marked(text):
    assert not shell.parse(text).whole


def test_deep_nesting_is_read_without_recursion():
    assert len(simple("echo " + '"${x:-' * 2000 + "$(ls)" + '}"' * 2000)) == 2
