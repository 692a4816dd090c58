"""Sets capstone up for a machine."""

import ctypes
from functools import cache

import capstone
import numpy as np
from capstone import arm64_const, x86_const
from numpy.typing import NDArray

from symbolizer.code.kinds import Kind
from symbolizer.code.sweep import Sweeper
from symbolizer.elf.layout import Machine

X86_KINDS = {
    Kind.CALL: "CALL LCALL",
    Kind.RETURN: "RET RETF RETFQ IRET IRETD IRETQ",
    Kind.INDIRECT_JUMP: "LJMP",
    Kind.CONDITIONAL: "JA JAE JB JBE JE JG JGE JL JLE JNE JNO JNP JNS JO JP JS"
    " JCXZ JECXZ JRCXZ LOOP LOOPE LOOPNE XBEGIN",
}
AARCH64_KINDS = {
    Kind.CALL: "BL BLR BLRAA BLRAAZ BLRAB BLRABZ",
    Kind.RETURN: "RET RETAA RETAB ERET ERETAA ERETAB DRPS",
    Kind.INDIRECT_JUMP: "BR BRAA BRAAZ BRAB BRABZ",
    Kind.CONDITIONAL: "BC CBZ CBNZ TBZ TBNZ",
}


def _kind_table(constants: object, prefix: str, kinds: dict[Kind, str]) -> NDArray[np.uint8]:
    table = np.zeros((getattr(constants, prefix + "ENDING"), 2), np.uint8)
    for kind, names in kinds.items():
        table[[getattr(constants, prefix + name) for name in names.split()]] = kind
    return table


class Disassembler:
    def __init__(self, machine: Machine) -> None:
        if machine == "x86_64":
            self._engine = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
            self._engine.syntax = capstone.CS_OPT_SYNTAX_ATT
            kinds = _kind_table(x86_const, "X86_INS_", X86_KINDS)
            kinds[x86_const.X86_INS_JMP] = Kind.JUMP, Kind.INDIRECT_JUMP
        else:
            self._engine = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
            kinds = _kind_table(arm64_const, "ARM64_INS_", AARCH64_KINDS)
            kinds[arm64_const.ARM64_INS_B] = Kind.JUMP, Kind.CONDITIONAL
        # The Python binding takes several times as long as the decoding that it wraps.
        decode_next = ctypes.cast(capstone._cs.cs_disasm_iter, ctypes.c_void_p).value or 0
        self.sweeper = Sweeper(decode_next, self._engine, machine == "x86_64", kinds)

    def text(self, encoded: bytes, address: int) -> tuple[str, str]:
        """Mnemonic and operands of one instruction; its bytes, if capstone lacks it."""
        for _, size, mnemonic, operands in self._engine.disasm_lite(encoded, address, 1):
            if size == len(encoded):
                return mnemonic, operands
        if encoded == b"\xf0":
            return "lock", ""
        return ".byte", ", ".join(f"{byte:#04x}" for byte in encoded)


@cache
def disassembler(machine: Machine) -> Disassembler:
    return Disassembler(machine)
