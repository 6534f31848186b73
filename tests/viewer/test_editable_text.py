"""The way from a real text to the page's, and back."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand.dialects.base import edited, text_of
from firsthand.errors import FirsthandError
from firsthand.secrets import Known, Redactor
from firsthand.viewer.editable_text import EditableText

SECRET = "made-up-4f9d2c7a81b3e650"
REDACTOR = Redactor(b"key", [Known("TOKEN", SECRET)])
MARK = REDACTOR.text(SECRET)
WORDS = [SECRET, base64.b64encode(SECRET.encode()).decode(), MARK, "[", "]", "é", "word", " "]


@given(st.lists(st.sampled_from([*WORDS, "\n", "\r\n", "\r", "\0"])), st.integers(0, 300))
def test_all_but_the_edit_comes_back_as_it_was(pieces, most):
    real = "old " + "".join(pieces)
    draft = EditableText(real, REDACTOR, 4 + most)
    assert SECRET[:12] not in draft.shown and "\r" not in draft.shown
    assert draft.restored(draft.shown) == real
    assert draft.restored("new" + draft.shown[3:]) == "new" + real[3:]


def test_lines_keep_their_ends_when_others_come_and_go():
    draft = EditableText("a\r\nb\r\n1%\r2%\rc\nd", REDACTOR, 100)
    assert draft.restored("a\nnew\nb\n2%\nc\nd\ne") == "a\r\nnew\r\nb\r\n2%\rc\nd\ne"
    assert EditableText("a\r\n", REDACTOR, 100).restored("a\nb\n") == "a\r\nb\r\n"


def test_a_mark_can_be_moved_or_deleted_but_not_broken():
    draft = EditableText(f"one {SECRET} two three", REDACTOR, 32)
    rest = draft.shown.partition("two")[2]
    assert draft.restored(f"two{rest} {MARK}") == f"two three {SECRET}"
    assert draft.restored("one two") == "one two"
    for broken in (MARK[:-1], MARK[1:], MARK.replace("TOKEN", "X"), rest[:-1], rest[1:]):
        with pytest.raises(FirsthandError, match="mark"):
            draft.restored(broken)


def test_an_edit_cannot_uncover_a_secret_that_is_known_by_its_label():
    draft = EditableText("password=q8Zr2LmX0vTb7NcY4kHd5WsJ", REDACTOR, 100)
    with pytest.raises(FirsthandError, match="no longer"):
        draft.restored(draft.shown.removeprefix("password="))


def test_an_image_in_a_result_stays_while_its_line_does():
    def part(words):
        return {"type": "text", "text": words}

    image = {"type": "image", "source": {"data": "AAAA"}}
    content = [part("before"), image, part("after")]
    changed = text_of(content).replace("after", "later")
    assert edited(content, changed, False, part) == [part("before"), image, part("later")]
    assert edited(content, "no image", False, part) == "no image"
