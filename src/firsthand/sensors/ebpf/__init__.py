"""The eBPF sensor: the programs in native/ebpf/programs, and their collector in native/ebpf."""
