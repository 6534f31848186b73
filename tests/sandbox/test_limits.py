"""Limits hold against bounded hogs, or the run doesn't start."""

import os

import pytest

from firsthand.isolation.limits import find_place

CONTROLLERS = {"--memory": "memory", "--pids": "pids", "--cpus": "cpu"}
EAT = "python3 -c 'b = b\"x\" * ({} << 20)'"


def hits(user):
    return {event["limit"] for event in user.json("events", "last", "--kind", "limit")}


@pytest.mark.root
@pytest.mark.privileged
class TestWithCgroups:
    def test_memory(self, user):
        user.sh(EAT.format(20), "--memory", "100M")
        assert hits(user) == set()
        assert "--memory was hit" in user.sh(EAT.format(300), "--memory", "100M", status=137).stderr
        assert hits(user) == {"memory"}

    def test_processes(self, user):
        script = "for n in 1 2 3 4 5 6 7 8; do sleep 60 & echo $n; done"
        assert user.sh(script, "--pids", "5", status=2).stdout.split() == ["1", "2", "3", "4"]
        assert hits(user) == {"pids"}

    def test_a_policy_file_sets_a_limit_too(self, user):
        user.write({"firsthand.yaml": "limits: {pids: 3}\n"})
        user.sh("for n in 1 2 3 4 5; do sleep 60 & done", status=2)
        assert hits(user) == {"pids"}

    def test_cpu(self, user):
        spin = "import time\nwhile time.process_time() < 0.1: pass"
        user.firsthand("run", "--cpus", "0.02", "--", "python3", "-c", spin)
        assert hits(user) == {"cpus"}

    def test_no_cgroup_is_left_behind(self, user):
        user.sh("sleep 60 &", "--pids", "50")
        assert f"firsthand-{user.json('list')[0]['id']}" not in os.listdir(
            find_place("pids").folder
        )


@pytest.mark.parametrize("flag", CONTROLLERS)
def test_a_limit_that_cannot_be_enforced_stops_the_run_before_it_starts(user, flag):
    if find_place(CONTROLLERS[flag]):
        pytest.skip("this user has a cgroup, so the limit can be enforced")
    assert "can't be enforced" in user.sh("touch ran", flag, "64", status=125).stderr
    assert not (user.workspace / "ran").exists()


def test_a_timeout_ends_everything_and_is_recorded(user):
    done = user.sh("trap '' TERM; sleep 100 & sleep 100", "--timeout", "300ms", status=124)
    assert "--timeout 300ms ran out" in done.stderr
    assert hits(user) == {"timeout"}
    user.firsthand("verify", "last")
