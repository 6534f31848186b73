"""The trace points' wire format, and the rule that sets them against the supervisor's events."""

import errno
import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand.audit.findings import Lookout
from firsthand.isolation.gvisor.trace_points import Decoder
from firsthand.model.events import kernel, run
from firsthand.model.events.kernel import Sighting
from support.made import Made


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def packed(**fields):
    """packed(f1=...) is a protocol buffer, of numbers and of bytes."""
    out = b""
    for name, value in fields.items():
        tag = int(name[1:]) << 3
        if isinstance(value, int):
            out += varint(tag) + varint(value)
        else:
            out += varint(tag | 2) + varint(len(value)) + value
    return out


def point(kind, dropped=0, header=b"", pid=7, **fields):
    head = struct.pack("<HHI", 8 + len(header), kind, dropped) + header
    return head + packed(f1=packed(f1=5, f4=pid), **fields)


def test_what_newer_releases_add_is_passed_over():
    newer = point(3, header=b"more", f2=b"/bin/x", f10=99, f11=packed(f1=1), f17=b"x")
    newer += b"\xf9\x01" + bytes(8) + b"\xfd\x01" + bytes(4)
    assert Decoder().decode(newer) == [Sighting(time_ns=5, act="exec", outer=7, program="/bin/x")]
    assert Decoder().decode(point(35, f2=b"/mapped")) == []


def test_threads_failed_connects_and_the_relay_are_no_sightings():
    mapped = socket.inet_pton(socket.AF_INET6, "::ffff:127.0.0.1")
    name = struct.pack("H", socket.AF_INET6) + b"\x01\xbb" + bytes(4) + mapped + bytes(4)
    (seen,) = Decoder().decode(point(10, f2=packed(f2=errno.EINPROGRESS), f6=name))
    assert (seen.address, seen.port) == ("127.0.0.1", 443)
    for message in (
        point(2, f3=9, f4=7),
        point(10, f2=packed(f2=errno.ECONNREFUSED), f6=name),
        point(10, f6=bytes(16)),
        point(10, pid=1, f6=name),
    ):
        assert Decoder().decode(message) == []


def test_drops_are_counted_once_out_of_order_and_past_the_counters_end():
    decoder = Decoder()
    counts = [3, 2, 3, 2**31, 2**32 - 1, 1]
    gaps = [gap.count for count in counts for gap in decoder.decode(point(0, count))]
    assert gaps == [3, 2**31 - 3, 2**31 - 1, 2]


@given(st.sampled_from([2, 3, 10]), st.binary(max_size=40))
def test_a_broken_message_is_at_worst_a_gap(kind, rest):
    assert len(Decoder().decode(struct.pack("<HHI", 8, kind, 0) + rest)) <= 1
    assert [event.kind for event in Decoder().decode(point(kind, f2=b"whole")[:-1])] == ["gap"]


def titles(made, end="exit"):
    if end:
        made.exit(1)
        made.add(run.End(exit_code=0, reason=end))
    lookout = Lookout({}, b"key")
    lookout.feed(made.events)
    return [each.title for each in lookout.news(last=True) if each.kind == "unwitnessed"]


def connects(made, reported, sighted):
    for address, port in reported:
        made.act(kernel.Connect, 1, outer=5, protocol="tcp", address=address, port=port)
    for address, port in sighted:
        made.add(Sighting(act="connect", outer=5, address=address, port=port))


@pytest.mark.parametrize("order", [1, -1])
def test_a_steered_connection_excuses_one_to_the_gateway_and_no_other(order):
    made = Made(agent="")
    local, gateway = ("127.0.0.1", 80), ("127.0.0.1", 4000)
    connects(made, [], [local, gateway][::order])
    connects(made, [("192.0.2.10", 443), local][::order], [])
    assert titles(made) == []
    connects(made, [], [gateway])
    assert titles(made) == [
        "gVisor saw its process 5 connect to 127.0.0.1:4000, and the supervisor did not"
    ]


def test_a_connection_that_went_elsewhere_than_reported_is_found():
    connects(made := Made(agent=""), [("127.0.0.1", 80)], [("127.0.0.1", 81)])
    assert len(titles(made)) == 1


def test_a_sighting_waits_for_the_supervisor_and_through_a_pause():
    made = Made(agent="")
    now = made.add(Sighting(act="process", outer=9, creator=5)).time_ns
    made.act(kernel.Clone, 1, child=3, outer=7, time_ns=now + 3600 * 10**9)
    assert titles(made, end="") == []
    for seconds in (3603, 3606):
        made.act(kernel.Clone, 1, child=3, outer=7, time_ns=now + seconds * 10**9)
    assert titles(made, end="") == ["gVisor saw its process 9 start, and the supervisor did not"]


def test_a_program_that_a_fork_carried_over_excuses_no_exec():
    made = Made(agent="")
    made.act(kernel.Exec, 1, outer=5, parent=0, exe="/bin/sh", argv=["sh"], cwd="/", carried="job")
    made.add(Sighting(act="exec", outer=5, program="/bin/x"))
    assert titles(made) == ["gVisor saw its process 5 run /bin/x, and the supervisor did not"]


def test_a_run_that_was_cut_short_is_not_accused():
    made = Made(agent="")
    made.add(Sighting(act="exec", outer=5, program="/bin/x"))
    assert titles(made, end="failure") == []
