"""Runs a command under the supervisor alone, with nothing stored. overhead.py uses it.

python bench/sensor.py notification|ptrace COMMAND...
"""

import os
import sys

from firsthand.isolation.host_sandbox import HostSandbox
from firsthand.sensors.protocols import Launch
from firsthand.sensors.supervisor import Supervisor

WRAPPER = "bwrap --unshare-all --as-pid-1 --cap-drop ALL --bind / / --proc /proc --dev /dev --"

launch = Launch(
    wrapper=WRAPPER.split(),
    command=sys.argv[2:],
    env={**os.environ},
    cwd=os.getcwd(),
    ptrace_only=sys.argv[1] == "ptrace",
)
sandbox = HostSandbox(Supervisor(), launch, lambda events: None, lambda: None)
sandbox.release(0)
sys.exit(sandbox.wait().exit_code)
