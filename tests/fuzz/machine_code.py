"""The sweep over code, for both machines."""

import numpy as np

from symbolizer.code.code_map import CodeMap, CodeSection
from symbolizer.elf.file import ElfFile
from tests.support import TESTDATA


def seeds():
    paths = [TESTDATA / "symbolizer" / name / "app" for name in ("gcc", "clang-aarch64")]
    newer = bytes.fromhex("62f57c4858c1 c4e27d50c1 d591af c1 62f47c1881c100010000 670fb94002")
    return [newer, *(bytes(ElfFile(str(path)).read(".text")) for path in paths)]


def run(data):
    # A buffer of exactly this size lets the sanitizer see a read past its end.
    section = CodeSection(0, np.frombuffer(data, np.uint8).copy(), np.zeros(1, np.uint64))
    for machine in ("x86_64", "aarch64"):
        code = CodeMap(machine, [section])
        found = code.stretch(0)
        assert int(found.sizes.sum()) + code.undecodable_bytes == len(data)
        code.direct_targets(found.addresses)
