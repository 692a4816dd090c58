import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profgen.base.arrays import rows
from symbolizer.code.code_map import CodeMap, CodeSection
from symbolizer.code.disassembler import sweeper
from symbolizer.code.kinds import Kind
from tests.support import llvm, run
from tests.symbolizer.fixtures import all_instructions, fixture, uint

BASE = 0x400000
OTHER, CALL, RETURN, JUMP, INDIRECT_JUMP, CONDITIONAL, _ = Kind


def code_map(data, machine="x86_64", labels=(0,)):
    return CodeMap(machine, [CodeSection(BASE, data, BASE + np.array(labels, np.uint64))])


@pytest.mark.parametrize(
    ("instructions", "kind"),
    [
        ("e800000000 ffd0 41ff542408 67e800000000 666648e800000000 3effd0 d510ffd0", CALL),
        ("c3 f3c3 f2c3 c20800 48cf cb", RETURN),
        ("eb00 e900000000 f2e900000000", JUMP),
        ("ffe0 3effe0 f2ff2500000000 ff24c500000000 d511ffe0", INDIRECT_JUMP),
        ("7400 0f8f00000000 3e7500 e2fe e3fe c7f800000000", CONDITIONAL),
        ("0f0b cc f4 0f05 f390 f3a4 f30f1efa 66f00fb10f 6666662e0f1f840000000000", OTHER),
        ("f0 0fb10f f2 f0 ff07 f3 8707 f3 c60700 9b dbe3", OTHER),  # prefixes that stand alone
        ("670fb94002 0f01e8 f30f01ed f30f38fac1 0f38fc08 f20fbcc1", OTHER),  # ud1, new, idle prefix
        ("c4e27d50c1 c4e27b4b0408 c4e27849c0 c4e779f6c000000000", OTHER),  # AVX-VNNI, AMX, map 7
        ("62f57c4858c1 62f37c48c2c100 62f17c1858c1 62f17c48104c2401", OTHER),  # FP16, rounding
        ("d591afc1 d518b80000000000000000 62f47c1881c100010000 62f47d1881c10001", OTHER),  # APX
    ],
)
def test_x86_sizes_and_kinds(instructions, kind):
    found = code_map(bytes.fromhex(instructions)).stretch(0)
    assert found.sizes.tolist() == [len(word) // 2 for word in instructions.split()]
    assert set(found.kinds.tolist()) == {kind}


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ([0x94000001, 0xD63F0000, 0xD73F0801, 0xD63F081F], CALL),  # bl, blr, blraa, blraaz
        ([0xD65F03C0, 0xD65F0BFF, 0xD69F03E0], RETURN),  # ret, retaa, eret
        ([0x14000001], JUMP),
        ([0xD61F0000, 0xD71F0801], INDIRECT_JUMP),  # br, braa
        ([0x54000020, 0x5400002E, 0x54000030, 0xB4000020, 0x37000020], CONDITIONAL),
        ([0xD4200000, 0xB8200041, 0x04A00000, 0x19010440, 0], OTHER),  # brk, LSE, SVE, MOPS, udf
    ],
)
def test_aarch64_kinds(words, kind):
    found = code_map(b"".join(uint(word, 4) for word in words), "aarch64").stretch(0)
    assert found.kinds.tolist() == [kind] * len(words)


def test_direct_targets():
    x86 = code_map(bytes.fromhex("e810000000 75f9 ebfe ff2500010000 ffd0 6810000000 c20800"))
    addresses = BASE + np.array([5, 0, 7, 9, 15, 17, 22, 1, 999, 5], np.uint64)
    assert x86.direct_targets(addresses).tolist() == [BASE, BASE + 21, BASE + 7, *[0] * 6, BASE]
    words = [0x94000004, 0x37FFFFE0, 0xD63F0000, 0x91001000]  # bl, tbnz, blr, add
    arm = code_map(b"".join(uint(word, 4) for word in words), "aarch64")
    assert arm.direct_targets(arm.stretch(0).addresses).tolist() == [BASE + 16, BASE, 0, 0]


def test_each_symbol_restarts_the_sweep():
    code = code_map(bytes.fromhex("90 06 b8 909090c3 e8"), labels=(1, 4))
    assert (code.instructions([0], [2**64 - 1]).addresses - BASE).tolist() == [2, 4, 5, 6]
    assert code.undecodable_bytes == 2  # 06, and the call that the section's end cuts short


@given(st.lists(st.tuples(st.integers(-20, 500), st.integers(-3, 60)), max_size=6))
def test_instructions_of_ranges(spans):
    binary = fixture("gcc")
    origin = int(binary.code.bounds[0][0])
    ranges = [range(origin + start, origin + start + size) for start, size in spans]
    found = binary.code.instructions([r.start for r in ranges], [r.stop for r in ranges])
    everything = all_instructions(binary).tolist()
    assert found.addresses.tolist() == [at for at in everything if any(at in r for r in ranges)]


def test_pickled_map_is_small_and_complete():
    code = fixture("clang").code
    before = pickle.dumps(code)
    expected = code.instructions(*code.bounds)
    assert pickle.dumps(code) == before
    np.testing.assert_array_equal(pickle.loads(before).instructions(*code.bounds), expected)


@given(st.lists(st.tuples(st.integers(0, 70), st.integers(0, 70)), max_size=6))
def test_ranges_give_each_of_their_instructions_once(spans):
    code = code_map(b"\x31\xc0" * 32, labels=[0, 2, 4, 20, 62])
    starts, ends = BASE + np.array(spans, np.uint64).reshape(-1, 2).T
    inside = [at for at in range(0, 64, 2) if any(start <= at < end for start, end in spans)]
    assert (code.instructions(starts, ends).addresses - BASE).tolist() == inside


def test_threads_share_a_map_and_a_sweeper():
    data, labels = random.Random(1).randbytes(1 << 17), range(0, 1 << 17, 64)
    alone, *shared = (code_map(data, labels=labels) for _ in range(3))
    expected = alone.instructions(*alone.bounds)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda code: code.instructions(*code.bounds), shared * 2):
            np.testing.assert_array_equal(found, expected)
    assert [code.undecodable_bytes for code in shared] == [alone.undecodable_bytes] * 2


def test_remembered_shapes_do_not_depend_on_order():
    rng = random.Random(1)
    heads = [b"", b"\x0f", b"\x66\x0f", b"\x0f\x38", b"\x66\x0f\x3a", b"\xc5\xf9", b"\xc4\xe3\x79"]
    slots = [
        head + bytes([opcode, modrm]) + rng.randbytes(14 - len(head))
        for head in heads
        for opcode in range(256)
        for modrm in (0x04, 0x44, 0xC1) * 4
    ]

    def decode(order):
        sweeper.cache_clear()  # a new one remembers nothing
        starts = BASE + 32 * np.arange(len(order), dtype=np.uint64)
        code = code_map(b"".join(slot.ljust(32, b"\x90") for slot in order), labels=starts - BASE)
        found = code.instructions(starts, starts + 1)
        firsts = dict(rows([found.addresses, found.sizes * np.uint16(256) + found.kinds]))
        return list(map(firsts.get, starts.tolist()))

    assert decode(slots) == decode(slots[::-1])[::-1]


def random_encodings(rng):
    """The starts of instructions from every opcode space."""
    for prefix in (b"", b"\x48", b"\xf2", b"\xf3", b"\x67", b"\x66\x41"):
        for escape in (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a"):
            yield from (prefix + escape + bytes([opcode]) for opcode in range(256))
    for _ in range(3000):
        yield bytes([0xC4, 0xE0 | rng.choice([1, 2, 3, 5, 7]), rng.randrange(256) | 0x78])
        yield bytes(
            [0x62, 0xF0 | rng.randrange(1, 8), rng.randrange(256) | 0x7C, 8 | rng.randrange(3) << 5]
        )
        # Without REX2.B4, with which LLVM misreads a SIB byte that names no base.
        yield bytes([0xD5, rng.randrange(256) & 0xEF])


def is_never_compiled(encoding, text):
    """16-bit branches, prefixes out of place, and `jmpabs`, which only linkers write."""
    words = r"\t(xacquire|xrelease|data16|addr32|lock|rep|repne|rex64|[c-gs]s|jmpabs)\b"
    return re.search(words, text) or (encoding[0] == 0x66 and re.match(r"\t(j|ret|call)", text))


def test_random_encodings_agree_with_the_peer(tmp_path):
    rng = random.Random(1)
    slots = [(start + rng.randbytes(15))[:15].ljust(32, b"\x90") for start in random_encodings(rng)]
    source = "".join(f"s{n}: .byte {str(list(slot))[1:-1]}\n" for n, slot in enumerate(slots))
    flags = ["-nostdlib", "-static", "-fuse-ld=lld", "-Wl,-e0", "-o", tmp_path / "app"]
    run(llvm("clang"), "--target=x86_64-linux-gnu", *flags, "-xassembler", "-", input=source)
    flags = ["--show-disassembly-only", "-o", "/dev/null"]
    listing = run(llvm("llvm-profgen"), "--binary", tmp_path / "app", *flags)
    code = code_map(b"".join(slots), labels=range(0, 32 * len(slots), 32))
    compared = 0
    for number, start, text, end in re.findall(r"<s(\d+)>:\n +(\w+):(.*)\n +(\w+):", listing):
        slot = slots[int(number)]
        if "<unknown>" not in text and not is_never_compiled(slot, text):
            found = code.stretch(int(number))
            expected = BASE + 32 * int(number), int(end, 16) - int(start, 16)
            assert (found.addresses[0], found.sizes[0]) == expected, (slot.hex(), text)
            compared += 1
    assert compared > 4000
