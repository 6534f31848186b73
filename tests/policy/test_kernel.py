"""Where BPF LSM loads, the kernel enforces the rules. That is shown in a guest, on any machine."""

import shlex
import textwrap

import pytest

from firsthand.policy import kernel, language
from firsthand.policy.patterns import Anchors
from firsthand.policy.tables import compile_tables
from firsthand.sensors.ebpf import lsm
from support.guest import EVERYTHING, KERNEL, TAKES_MINUTES, Guest
from support.user import REPOSITORY

SUITE = "in_kernel.py test_thirteen_examples.py test_flow.py test_evasion.py"
# These hold the supervisor to ways that differ in the kernel; in_kernel.py has the kernel's.
OTHERWISE = "a_read_is_refused_if or bind_mount"
SLOWER = "btrfs or names_change or table_of_writable or want_of_room or freed_outside or multipath"
# With two, QEMU 7.2 now and then runs code that the kernel has patched since, and that panics.
CORES = 2 if EVERYTHING else 1
CHOSEN = f"(in_kernel or test_10_ or gate_can_require) and not ({SLOWER})"
BTRFS = "crc32c_generic libcrc32c xor raid6_pq zstd_compress btrfs loop"


def obstacle(rules):
    return kernel.Layout(compile_tables(language.parse(rules), Anchors("/w", "/h")).data).obstacle()


def test_what_the_kernel_cannot_hold_is_named():
    assert not obstacle('source A = file "a" rule r: kill exec "git" "push" if A')
    assert "rule sure has `ask`" in obstacle('rule r: block read "a" rule sure: ask exec "x"')
    long = " ".join(f'rule r{n}: block read file "/{n}{"a" * 1000}"' for n in range(32))
    assert "KiB, and there is room for 1,024" in obstacle(long)


@pytest.mark.root
def test_without_lsm_the_supervisor_enforces_and_the_ebpf_sensor_says_why_not(governed):
    if not (why := lsm.absence()):
        pytest.skip("this kernel has BPF LSM")
    user = governed.user
    governed.rules('rule no: block write file "out"')
    refused = governed.sh("touch ran", "--sensor", "ebpf", status=125)
    assert why in refused.stderr and not (user.workspace / "ran").exists()
    assert governed.tries(out="touch out") == ["out"]
    assert [run["sensor"] for run in user.json("list")] == ["supervisor"]
    assert f"not available ({why}" in user.firsthand("policy", "check", governed.file).stdout


def run_tests(guest, files, chosen):
    live = guest.run(f"""
        cd {REPOSITORY}/tests/policy
        PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q -p pytest_timeout -p support.in_guest \\
          -p no:cacheprovider --timeout 900 --tb short --durations 0 {files} \\
          -k {shlex.quote(chosen)}
    """)
    print(live.stdout)
    assert "skipped" not in live.stdout


@pytest.mark.timeout(3000)
def test_the_kernel_enforces_the_policy_in_a_guest(tmp_path):
    chosen = "test" if EVERYTHING else CHOSEN
    rules = """
        rules: |
          source SECRET = file "**/.env"
          rule local: block write file "public" if SECRET because "it has read a secret"
    """
    with Guest(tmp_path, cores=CORES) as guest:
        for name in BTRFS.split() * EVERYTHING:
            if (module := KERNEL / "modules" / f"{name}.ko").exists():
                (guest.shared / module.name).write_bytes(module.read_bytes())
                guest.run(f"/busybox insmod {guest.shared / module.name}")
        (guest.shared / "policy.yaml").write_text(textwrap.dedent(rules))
        done = guest.run(f"""
            echo me:x:1000:1000::/tmp/me:/bin/sh >>/etc/passwd; cp {guest.shared}/policy.yaml /tmp
            mkdir -p /tmp/me/work && cd /tmp/me/work && echo hunter2 >.env && chown -R 1000:1000 ..
            SUDO_UID=1000 firsthand run --sensor ebpf --policy /tmp/policy.yaml -- \\
              sh -c 'echo plain >public; cat .env >>public' && echo allowed
            cat public; stat -c %u public
        """)
        assert done.stdout == "plain\n1000\n"
        assert "rule local refused 1 act: it has read a secret" in done.stderr
        run_tests(guest, SUITE, f"({chosen}) and not ({OTHERWISE})")


@pytest.mark.timeout(3000)
@pytest.mark.skipif(not EVERYTHING, reason=TAKES_MINUTES)
def test_real_agents_are_refused_by_the_kernel_and_told_why(tmp_path):
    with Guest(tmp_path, cores=CORES) as guest:
        run_tests(guest, "test_agents.py", "stays_usable and (claude or codex)")
