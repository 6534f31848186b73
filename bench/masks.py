"""How much of ordinary text is masked, and how fast it is searched.

    python bench/masks.py PATH... [--suffix .py] [--list]

No value is known beforehand, so every mask comes from a name or a shape.
"""

import argparse
import time
from pathlib import Path

from firsthand.secrets import Redactor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--suffix", default=".py")
    parser.add_argument("--list", action="store_true", help="print what is masked")
    asked, redactor = parser.parse_args(), Redactor(b"key")
    for top in asked.paths:
        lines = size = masks = seconds = 0
        for path in sorted(top.rglob(f"*{asked.suffix}")):
            text = path.read_text(errors="replace") if path.is_file() else ""
            began = time.process_time()
            found = redactor.find(text)
            seconds += time.process_time() - began
            lines, size, masks = lines + text.count("\n"), size + len(text), masks + len(found)
            for each in found if asked.list else ():
                print(f"  {path}: {each.name} {text[each.start : each.end][:60]!r}")
        print(f"{top}: {masks} masks in {lines:,} lines, at {size / seconds / 1e6:.0f} MB/s")


if __name__ == "__main__":
    main()
