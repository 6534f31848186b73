"""QEMU as the monitor. Its stdin and stdout are the link, and the guest has no network device."""

import os
import platform
import sys
from pathlib import Path
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap
from firsthand.isolation.microvm import linux_host

EMULATION = "tcg"
_BOARDS = {  # with each one's serial console
    "x86_64": ("microvm,acpi=on,rtc=on", "ttyS0"),
    "aarch64": ("virt,gic-version=max", "ttyAMA0"),
}
_KERNEL_WORDS = (
    "quiet panic=-1 oops=panic lsm=landlock,yama,bpf cryptomgr.notests nowatchdog audit=0"
)
_WHEN_EMULATED = "mitigations=off no_timer_check tsc=reliable init_on_alloc=0"


class Hardware(NamedTuple):
    kernel: Path
    initramfs: Path
    disk: Path
    lasts: bool  # so a write to the disk must be durable when the guest is told that it is
    console: Path
    shared: str  # the folder that holds all that the run may see
    cores: int
    memory: int


def find(workspace: str) -> str:
    name = f"qemu-system-{platform.machine()}"
    if found := bubblewrap.on_host(name, os.environ, workspace):
        return os.path.realpath(found)
    package = "qemu-system-" + ("x86" if platform.machine() == "x86_64" else "arm")
    raise FirsthandError(
        f"{name} is not installed, and --isolation microvm is made with it",
        f"Install it: `sudo apt install --no-install-recommends {package}`. Nothing was run.",
    )


def accelerator() -> str:
    if sys.platform == "darwin":
        return "hvf"
    return "kvm" if os.access("/dev/kvm", os.R_OK | os.W_OK) else EMULATION


def cores(most: int) -> int:
    """With several emulated cores, one can go on running code that the kernel has patched on
    another. Under QEMU 7.2, 1 of 17 boots panicked so."""
    return 1 if accelerator() == EMULATION else min(len(os.sched_getaffinity(0)), most)


def command(program: str, hardware: Hardware) -> list[str]:
    board, console = _BOARDS[platform.machine()]
    is_emulated = accelerator() == EMULATION
    # Emulating Arm's own pointer authentication would take most of the time.
    emulated = "max,pauth-impdef=on" if platform.machine() == "aarch64" else "max"
    words = f"console={console} {_KERNEL_WORDS}"
    if is_emulated:
        words += f" {_WHEN_EMULATED} tsc_early_khz={linux_host.counter_khz()}"
    caching = "writeback" if hardware.lasts else "unsafe"
    share = f"local,path={_value(hardware.shared)},security_model=none,multidevs=remap"
    options = [
        ("accel", accelerator()),
        ("machine", board),
        ("cpu", emulated if is_emulated else "host"),
        ("smp", hardware.cores),
        ("m", f"{hardware.memory >> 20}M"),
        ("display", "none"),
        ("sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"),
        ("kernel", hardware.kernel),
        ("initrd", hardware.initramfs),
        ("append", words),
        ("serial", f"file:{hardware.console}"),
        ("global", "virtio-mmio.force-legacy=false"),
        ("chardev", "stdio,id=link,signal=off"),
        ("device", "virtio-serial-device,max_ports=2"),
        ("device", "virtserialport,chardev=link,nr=1"),
        (
            "drive",
            f"id=disk,file={_value(hardware.disk)},format=raw,if=none,discard=unmap,cache={caching}",
        ),
        ("device", "virtio-blk-device,drive=disk"),
        ("fsdev", f"{share},id=steady,readonly=on"),
        ("device", "virtio-9p-device,fsdev=steady,mount_tag=steady"),
        ("fsdev", f"{share},id=live"),
        ("device", "virtio-9p-device,fsdev=live,mount_tag=live"),
        ("device", "virtio-balloon-device,free-page-reporting=on"),
    ]
    given = (word for name, value in options for word in (f"-{name}", str(value)))
    return [program, "-nodefaults", "-no-user-config", "-no-reboot", *given]


def _value(path: str | Path) -> str:
    return str(path).replace(",", ",,")
