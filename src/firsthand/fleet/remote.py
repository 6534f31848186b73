"""The tables of a bucket's runs, copied here once each. DuckDB itself never uses the network, and
opens no file but one that a trusted manifest names by its hash."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from firsthand.errors import FirsthandError
from firsthand.fleet import manifest, tables
from firsthand.fleet.bucket import Bucket, BucketError, together
from firsthand.fleet.manifest import MAX_MANIFEST, Manifest, Piece, Trust
from firsthand.fleet.query import Files
from firsthand.ledger import Store, disk


class Copies:
    def __init__(self, bucket: Bucket, store: Store, trust: Trust) -> None:
        self._bucket, self._trust = bucket, trust
        self._folder = store.path / "remote" / _short(f"{bucket.endpoint} {bucket.url}")
        self._checking = threading.Lock()  # each check may take gigabytes

    def files(self, names: list[str], count: Callable[[], None]) -> Files:
        found = Files({name: [] for name in names})
        # A copy's name starts with these, so it is dropped when its manifest goes or changes.
        runs = {run: f"{run}-{_short(tag)}" for run, tag in manifest.listed(self._bucket).items()}
        self._drop_all_but(set(runs.values()))

        def copy(run: str) -> dict[str, str]:
            try:
                signed = self._manifest(run, runs[run])
                return {name: self._table(signed, name, runs[run], count) for name in names}
            except BucketError:
                raise
            except FirsthandError as error:
                found.left_out[run] = error
                return {}

        for paths in together(copy, runs):
            for name, path in paths.items():
                found.tables[name].append(path)
        return found

    def _drop_all_but(self, stems: set[str]) -> None:
        for entry in os.scandir(disk.make_folder(self._folder)):
            stem = entry.name.partition(".")[0]
            with suppress(FileNotFoundError):
                # One with no stem is half fetched, perhaps by another query just now.
                if stem not in stems and (stem or entry.stat().st_mtime < time.time() - 86400):
                    os.unlink(entry)

    def _manifest(self, run: str, stem: str) -> Manifest:
        path = self._folder / f"{stem}.json"
        if path.exists():
            return manifest.read(path.read_bytes(), run, self._trust)[0]
        data = self._bucket.read(manifest.name_of(run), MAX_MANIFEST)
        signed, _ = manifest.read(data, run, self._trust)
        disk.write(path, data)
        return signed

    def _table(self, signed: Manifest, name: str, stem: str, count: Callable[[], None]) -> str:
        if not (wanted := signed.tables.get(name)):
            raise FirsthandError(f"it was pushed with no table {name}")
        path = self._folder / f"{stem}.{name}-{wanted.sha256[:16]}.parquet"
        if not path.exists():
            disk.require_room(self._folder, wanted.size)
            with disk.replacing(path) as temporary:
                with temporary.open("wb") as file:
                    file.writelines(self._bucket.pieces(signed.table_name(name), wanted.size))
                if Piece.of(temporary) != wanted:
                    raise manifest.not_as_pushed(self._bucket, signed.table_name(name))
                disk.sync(temporary)
                with self._checking:
                    tables.check(temporary, name, signed.run)
                    count()
        return str(path)


def _short(words: str) -> str:
    return sha256(words.encode(errors="replace")).hexdigest()[:16]
