"""A run's flags, policy and parent become one RunSpec, which nothing can change."""

import pytest

from firsthand.model.options import Options
from firsthand.model.spec import Parent
from firsthand.recorder.resolve import load_policy, resolve

POLICY = "hosts:\n  allow: [pypi, docs.example]\nmounts: [/opt/data]\nlimits:\n  pids: 90\n"


@pytest.fixture
def resolved(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(POLICY)

    def resolved(flags, parent=None):
        return resolve(flags, load_policy(flags, [("given", str(file))], parent), parent)

    return resolved


def test_the_policy_is_in_the_spec_and_neither_flags_nor_spec_can_change(resolved, tmp_path):
    flags = Options(command=["true"], workspace=str(tmp_path), allow_hosts=["npm"])
    spec = resolved(flags)
    assert (spec.allow_hosts, spec.pids) == (("pypi", "docs.example", "npm"), 90)
    assert flags == Options(command=["true"], workspace=str(tmp_path), allow_hosts=["npm"])
    assert not [name for name in spec.__struct_fields__ if isinstance(getattr(spec, name), list)]
    with pytest.raises(AttributeError):
        spec.pids = 0
    with pytest.raises(TypeError):
        spec.environ["PATH"] = ""


def test_a_run_stores_the_options_that_were_set_and_no_variables_value(resolved, tmp_path):
    spec = resolved(Options(command=["true"], workspace=str(tmp_path), env=["A=b"], publish=[]))
    assert spec.stored(["true"]) == {
        "command": ["true"],
        "workspace": str(tmp_path),
        "mounts": ["/opt/data"],
        "env": ["A"],
        "allow_hosts": ["pypi", "docs.example"],
        "protect": [f"{tmp_path}/rules.yaml"],
        "pids": 90,
    }


def test_a_forks_policy_opens_only_presets(resolved):
    flags = Options(command=["true"], workspace="/gone", allow_hosts=["mine.example"])
    spec = resolved(flags, Parent("abc", "/gone", "/home/then"))
    assert (spec.allow_hosts, spec.mounts) == (("pypi", "mine.example"), ())
    assert (spec.parent, spec.workspace, spec.home) == ("abc", "/gone", "/home/then")
