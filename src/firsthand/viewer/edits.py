"""The tool results and files that the page's forms edit, as they stood when a step began."""

import posixpath
import stat
from functools import cached_property

from msgspec import Struct

from firsthand import text
from firsthand.dialects.wire import storable
from firsthand.errors import FirsthandError
from firsthand.fork import splice
from firsthand.fork.recorded import Recorded
from firsthand.model.events.model import Result
from firsthand.secrets import is_secret_file
from firsthand.snapshots import History, patch
from firsthand.viewer.editable_text import EditableText
from firsthand.viewer.files import LARGEST
from firsthand.viewer.open_run import OpenRun
from firsthand.viewer.steps import LONGEST

_LONGEST_FILE = 500_000  # characters
_REPLACED = "What you type replaces all of it."


class Editable(Struct, forbid_unknown_fields=True):
    """It goes to the page, and comes back with another `text`."""

    text: str
    version: str  # of the text that the page was given
    note: str = ""


class Originals:
    def __init__(self, source: OpenRun, step: int) -> None:
        self._source, self._step = source, step

    def results(self, of_step: int) -> dict[str, Editable]:
        """By call, those of an earlier step that the model is still told."""
        steps = [each for each in self._source.story.steps if each.step == of_step]
        ids = [call.id for step in steps for call in step.calls if call.id in self._told]
        return {id: _editable(self._result(id)) for id in ids}

    def file(self, path: str) -> Editable:
        return _editable(*self._file(path))

    def edited_results(self, edits: dict[str, Editable]) -> dict[str, str]:
        return {id: _restored(self._result(id), edit) for id, edit in edits.items()}

    def edited_files(self, edits: dict[str, Editable]) -> dict[str, bytes]:
        return {
            path: text.to_bytes(_restored(self._file(path)[0], edit))
            for path, edit in edits.items()
        }

    @cached_property
    def _told(self) -> dict[str, str]:
        """From the step's request, which has what firsthand added and what earlier edits made."""
        reader = self._source.reader
        recorded = Recorded(reader)
        if not (prompt := recorded.steps.get(self._step)):
            raise FirsthandError(f"the run has no step {self._step}", "Choose one from the list.")
        request = recorded.request(prompt)
        results = {each.id: each.text for each in reader.events([Result]) if each.seq < prompt.seq}
        places = splice.result_places(request, results)
        return {id: storable(request.pieces[place].text) for id, place in places.items()}

    def _result(self, call: str) -> EditableText:
        if call not in self._told:
            raise FirsthandError(f"step {self._step} has no result of call {call} in its request")
        return EditableText(self._told[call], self._source.redactor, LONGEST)

    def _file(self, typed: str) -> tuple[EditableText, str]:
        start, redactor = self._source.story.start, self._source.redactor
        named = start.home + typed[1:] if typed.startswith("~/") else typed
        path = posixpath.normpath(posixpath.join(start.workspace, named))
        history = History(self._source.reader)
        entry, nothing = history.entry(self._step, path), EditableText("", redactor, 0)
        if entry is None:
            return nothing, "A new file."
        if not stat.S_ISREG(entry.mode):
            return nothing, f"This is not a plain file. {_REPLACED}"
        data = history.content(entry.id) if entry.size <= LARGEST else None
        if data is None or patch.is_binary(data):
            return nothing, f"It is binary, too large, or was not kept. {_REPLACED}"
        if is_secret_file(path):
            return EditableText(text.from_bytes(data), redactor, 0), "A file of secrets."
        return EditableText(text.from_bytes(data), redactor, _LONGEST_FILE), ""


def _editable(draft: EditableText, note: str = "") -> Editable:
    if draft.has_marks:
        note += " A mark in square brackets is replaced by what it stands for."
    return Editable(draft.shown, draft.version, note.strip())


def _restored(draft: EditableText, edit: Editable) -> str:
    if edit.version != draft.version:
        raise FirsthandError(
            "the text that you edited is no longer what the page would show",
            "Reload the page, and edit it again. Nothing was sent.",
        )
    return draft.restored(edit.text)
