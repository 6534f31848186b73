"""Secrets stay exact in the private store, and are hidden in all that leaves it."""

from firsthand.redaction.files import Known, is_secret_file
from firsthand.redaction.redactor import Found, Redactor, redactor_of

__all__ = ["Found", "Known", "Redactor", "is_secret_file", "redactor_of"]
