from pathlib import Path

import pytest

from support.sensing import WAYS, Sensed, compile_c
from support.user import need

EBPF = pytest.param("ebpf", marks=[pytest.mark.root, pytest.mark.privileged])


@pytest.fixture(params=WAYS if "gvisor" in WAYS else [*WAYS, EBPF])
def run(request, tmp_path):
    """Every promise holds by each way of sensing."""
    need("bwrap")
    sensed = Sensed(tmp_path, way=request.param)
    yield sensed
    sensed.close()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture
def program(built, run):
    """program(name) is programs/NAME.c, compiled, in the run's folder."""

    def place(name):
        if not (built / name).exists():
            compile_c(Path(__file__).with_name("programs") / f"{name}.c", built / name)
        (run.folder / name).hardlink_to(built / name)
        return run.path(name)

    return place
