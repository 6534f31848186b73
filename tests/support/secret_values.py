from firsthand import text
from firsthand.secrets import files


def values(path, content):
    """The secrets in a file, each with its name."""
    return {known.value: known.name for known in files.secrets(path, text.to_bytes(content))}
