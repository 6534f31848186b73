"""The one error that firsthand raises on purpose."""


class FirsthandError(Exception):
    """What went wrong, in a line, and what to do about it."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return "\n  ".join([self.cause, *self.remedy.splitlines()])


class Interrupted(FirsthandError):
    """What recorded a run has gone without a word, so the run can't be sealed as whole."""
