"""The process of a run that the Python API starts."""

import gc

gc.disable()  # until the command starts

from firsthand.model.options import Options  # noqa: E402
from firsthand.recorder.record import record  # noqa: E402
from firsthand.recorder.spawn import serve  # noqa: E402

serve(lambda request: record(Options(**request)).run)
