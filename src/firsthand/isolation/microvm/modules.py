"""The kernel's modules that a microVM may load. It has no others."""

import gzip
import lzma
import re
from collections.abc import Callable
from pathlib import Path

import zstandard

NEEDED = ("virtio_mmio", "virtio_console", "virtio_blk", "9pnet_virtio", "9p", "ext4", "overlay")
AT_BOOT = ("crc32c_generic", *NEEDED, "virtio_balloon")
# For containers' networks, and for `ss`. The kernel asks for each when it is first used.
_ON_DEMAND = """bridge br_netfilter veth dummy xfrm_user unix_diag inet_diag tcp_diag udp_diag
    nf_tables nft_compat nft_chain_nat nft_nat nft_masq nft_ct nft_fib_inet nft_reject_inet
    nf_conntrack nf_conntrack_netlink nf_nat ip_set ip_set_hash_net xt_set xt_addrtype xt_comment
    xt_conntrack xt_mark xt_multiport xt_nat xt_tcpudp xt_MASQUERADE ipt_REJECT
    iptable_filter iptable_nat iptable_raw ip6table_filter ip6table_nat ip6table_raw"""
_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    ".ko": bytes,
    ".xz": lzma.decompress,
    ".gz": gzip.decompress,
    ".zst": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
}


def gather(library: Path, into: Path) -> list[str]:
    """Unpacks them, with an index for native/machine/modules.c. Returns what is lacking."""
    files = {_name(path.name): path for path in (library / "kernel").rglob("*.ko*")}
    built_in = set(map(_name, (library / "modules.builtin").read_text(encoding="utf-8").split()))
    index: dict[str, list[str]] = {}

    def take(name: str) -> list[str]:
        if name not in index:
            index[name] = []
            if path := files.get(name):
                content = _UNPACK[path.suffix](path.read_bytes())
                (into / name).write_bytes(content)
                needs = filter(None, ",".join(_told(content, "depends")).split(","))
                before = (each for need in needs for each in take(_name(need)))
                index[name] = [*dict.fromkeys(before), name]
                index.update(dict.fromkeys(_told(content, "alias"), index[name]))
        return index[name]

    for name in (*AT_BOOT, *_ON_DEMAND.split()):
        take(name)
    lines = (" ".join([name, *order]) + "\n" for name, order in index.items() if " " not in name)
    (into / "index").write_text("".join(lines), encoding="utf-8")
    return [name for name in NEEDED if name not in files and name not in built_in]


def _name(file: str) -> str:
    return file.rpartition("/")[2].partition(".")[0].replace("-", "_")


def _told(module: bytes, key: str) -> list[str]:
    """From its .modinfo section."""
    return [each.decode() for each in re.findall(rb"\b%s=([ -~]*)\0" % key.encode(), module)]
