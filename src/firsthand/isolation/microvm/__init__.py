"""`--isolation microvm`: a whole machine, with root inside. See docs/internals/microvm.md.

`qemu.py` alone knows the monitor, and `linux_host.py` alone what only Linux has on the host's side.
"""
