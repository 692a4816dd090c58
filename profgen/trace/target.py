"""As much of the binary as reading a recording takes. This is what travels to workers."""

from __future__ import annotations

import os
from dataclasses import dataclass

from profgen.base.arrays import U64
from symbolizer.binary import Binary
from symbolizer.code.code_map import CodeMap
from symbolizer.elf.layout import Layout


@dataclass(frozen=True)
class Target:
    layout: Layout
    real_path: str
    code: CodeMap
    function_starts: U64
    uses_probes: bool

    @classmethod
    def of(cls, binary: Binary) -> Target:
        real_path = os.path.realpath(binary.path)
        return cls(
            binary.layout, real_path, binary.code, binary.functions.starts, binary.uses_probes
        )
