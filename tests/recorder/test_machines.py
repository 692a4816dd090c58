"""Instructions are classified from their bytes, which were taken from the GNU assembler."""

import pytest
from hypothesis import given
from hypothesis.strategies import integers

from profgen.recorder.breakpoints import holds
from profgen.recorder.machines import X86, AArch64, Flow


@pytest.mark.parametrize(
    ("code", "flow", "displacement"),
    [
        ("4889e5", Flow.PLAIN, None),  # mov %rsp,%rbp
        ("f30f1efa", Flow.PLAIN, None),  # endbr64
        ("f390", Flow.PLAIN, None),  # pause
        ("f3a4", Flow.REPEAT, None),  # rep movsb
        ("f2ae", Flow.REPEAT, None),  # repne scasb
        ("f3c3", Flow.RETURN, None),  # rep ret
        ("f2c3", Flow.RETURN, None),  # bnd ret
        ("75f0", Flow.CONDITIONAL, -14),  # jne
        ("e3fe", Flow.CONDITIONAL, 0),  # jrcxz
        ("e202", Flow.CONDITIONAL, 4),  # loop
        ("e810000000", Flow.JUMP, 21),  # call
        ("e9f0ffffff", Flow.JUMP, -11),  # jmp
        ("3effe0", Flow.JUMP, None),  # notrack jmp *%rax
        ("ff5008", Flow.JUMP, None),  # call *8(%rax)
        ("0f05", Flow.BARRIER, None),  # syscall
        ("cd80", Flow.BARRIER, None),  # int $0x80
        ("cc", Flow.BARRIER, None),  # int3
        ("9c", Flow.BARRIER, None),  # pushf
        ("9d", Flow.BARRIER, None),  # popf
        ("c7f800000000", Flow.BARRIER, None),  # xbegin
    ],
)
def test_x86(code, flow, displacement):
    assert X86().decode(bytes.fromhex(code + "9090"))[:3] == (flow, len(code) // 2, displacement)


@given(integers(-128, 127), integers(-128, 127))
def test_conditions_after_a_comparison(a, b):
    difference = (a - b) % 256
    below, overflow = a % 256 < b % 256, not -128 <= a - b < 128
    parity, sign = difference.bit_count() % 2 == 0, difference >= 128
    flags = below | parity << 2 | (a == b) << 6 | sign << 7 | overflow << 11 | 0x202
    expected = [overflow, below, a == b, below or a == b, sign, parity, a < b, a <= b]
    for opcode in range(0x70, 0x80):
        condition = X86().decode(bytes([opcode, 0])).condition
        assert holds(condition, flags) == (expected[opcode >> 1 & 7] != opcode % 2)


def test_an_unknown_x86_instruction_is_plain_and_unmapped_code_a_barrier():
    assert X86().decode(bytes.fromhex("62f57c4858c1")).flow is Flow.PLAIN  # vaddph
    assert X86().decode(b"").flow is Flow.BARRIER


@pytest.mark.parametrize(
    ("word", "flow", "displacement"),
    [
        (0x8B020020, Flow.PLAIN, None),  # add x0, x1, x2
        (0xC8DFFC20, Flow.PLAIN, None),  # ldar x0, [x1]
        (0xC8A07C41, Flow.PLAIN, None),  # cas x0, x1, [x2]
        (0x48207C82, Flow.PLAIN, None),  # casp x0, x1, x2, x3, [x4]
        (0x17FFFFFF, Flow.JUMP, -4),  # b
        (0x94000010, Flow.JUMP, 64),  # bl
        (0x54FFFFC1, Flow.CONDITIONAL, -8),  # b.ne
        (0xB4000040, Flow.CONDITIONAL, 8),  # cbz x0
        (0x371FFFE0, Flow.CONDITIONAL, -4),  # tbnz w0, #3
        (0xD61F0200, Flow.JUMP, None),  # br x16
        (0xD73F0822, Flow.JUMP, None),  # blraa x1, x2
        (0xD65F03C0, Flow.RETURN, None),  # ret
        (0xD65F0BFF, Flow.RETURN, None),  # retaa
        (0xD4000001, Flow.BARRIER, None),  # svc #0
        (0xC85FFC20, Flow.BARRIER, None),  # ldaxr x0, [x1]
        (0x88027C20, Flow.BARRIER, None),  # stxr w2, w0, [x1]
        (0xC87F0440, Flow.BARRIER, None),  # ldxp x0, x1, [x2]
    ],
)
def test_aarch64(word, flow, displacement):
    assert AArch64().decode(word.to_bytes(4, "little"))[:3] == (flow, 4, displacement)
