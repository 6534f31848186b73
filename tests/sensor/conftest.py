import shutil
from pathlib import Path

import pytest

from support.sensing import WAYS, Sensed, compile_c
from support.user import need

ROOT = [pytest.mark.root, pytest.mark.privileged]
EBPF = [
    pytest.param("ebpf", marks=ROOT),
    pytest.param("ebpf by the helper", marks=ROOT, id="ebpf-helper"),
]


@pytest.fixture(params=WAYS if "gvisor" in WAYS else [*WAYS, *EBPF])
def run(request, tmp_path):
    """Every promise holds by each way of sensing."""
    need("bwrap")
    way, _, by_helper = request.param.partition(" ")
    if by_helper:
        request.getfixturevalue("ordinary")
    sensed = Sensed(tmp_path, way=way)
    yield sensed
    sensed.close()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("programs")).chmod(0o777)  # root's tests change user
    return folder


@pytest.fixture
def program(built, run):
    """program(name) is programs/NAME.c, compiled, in the run's folder."""

    def place(name):
        if not (built / name).exists():
            compile_c(Path(__file__).with_name("programs") / f"{name}.c", built / name)
        shutil.copy(built / name, run.folder)
        return run.path(name)

    return place
