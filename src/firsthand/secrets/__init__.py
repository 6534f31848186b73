"""Secrets stay exact in the private store, and are hidden in all that leaves it."""

from firsthand.secrets.files import Known, is_secret_file
from firsthand.secrets.redactor import Found, Redactor, redactor_of

__all__ = ["Found", "Known", "Redactor", "is_secret_file", "redactor_of"]
