"""The native programs build for each processor, with no compiler on the machine."""

import os
import platform
import runpy
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.user import REPOSITORY

ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


def hatchling(project, target, into, patch="", **env):
    code = f"import sys, hatchling.build as b\n{patch}\nb.build_{target}({str(into)!r})"
    env = os.environ | {"PATH": "/nonexistent"} | env
    subprocess.run([sys.executable, "-c", code], cwd=project, env=env, check=True)
    (built,) = into.iterdir()
    return built


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    archive = hatchling(REPOSITORY, "sdist", folder / "dist")
    with tarfile.open(archive) as contents:
        assert not [name for name in contents.getnames() if "firsthand/native/" in name]
    subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=folder, check=True)
    return folder


def test_the_programs_compile_for_the_other_processor(tmp_path):
    (machine,) = set(ELF_MACHINES) - {platform.machine()}
    hook = runpy.run_path(REPOSITORY / "hatch_build.py")
    hook["FLAGS"][-1:] = ["-O0", "-r"]  # linking would first compile the C library
    built = hook["build"](REPOSITORY / "native", tmp_path, machine)
    programs = [path.read_bytes() for path in built if not path.suffix]
    assert {struct.unpack_from("<H", data, 18) for data in programs} == {(ELF_MACHINES[machine],)}


@pytest.mark.skipif(
    not os.environ.get("FIRSTHAND_TEST_CROSS"),
    reason="compiles a C library for minutes; FIRSTHAND_TEST_CROSS=1 runs it",
)
@pytest.mark.timeout(900)
def test_a_wheel_from_the_sdist_holds_programs_for_the_other_processor(sdist, tmp_path):
    (machine,) = set(ELF_MACHINES) - {platform.machine()}
    path = hatchling(sdist, "wheel", tmp_path, FIRSTHAND_BUILD_MACHINE=machine)
    assert f"manylinux2014_{machine}" in path.name
    with zipfile.ZipFile(path) as wheel:
        for name in ("supervisor", "doorway", "helper"):
            member = wheel.getinfo(f"firsthand/native/{name}")
            assert member.external_attr >> 16 & 0o111 == 0o111
            assert struct.unpack_from("<H", wheel.read(member), 18) == (ELF_MACHINES[machine],)


def test_elsewhere_the_wheel_is_pure_python(sdist, tmp_path):
    patch = "import hatchling.builders.wheel; sys.platform = 'darwin'"
    path = hatchling(sdist, "wheel", tmp_path, patch, FIRSTHAND_BUILD_MACHINE=platform.machine())
    assert path.name.endswith("py3-none-any.whl")
    with zipfile.ZipFile(path) as wheel:
        assert not [name for name in wheel.namelist() if "firsthand/native/" in name]
