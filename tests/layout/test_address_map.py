"""The basic-block address map, against llvm-readobj and against entries encoded here."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profgen.base.arrays import rows
from profgen.base.errors import DamagedFile, ProfgenError
from symbolizer.blocks.address_map import SECTION, read_address_map
from symbolizer.blocks.entries import read_blocks
from symbolizer.elf.file import ElfFile
from tests.layout.builds import MAP, compile_objects, link
from tests.support import TOOLS, llvm, run, tool

FLAGS = ["HasReturn", "HasTailCall", "IsEHPad", "CanFallThrough", "HasIndirectBranch"]
ESTIMATES = "-mllvm -pgo-analysis-map=func-entry-count,bb-freq,br-prob"


def listed_by_llvm(binary):
    text = run(llvm("llvm-readobj"), "--bb-addr-map", "--elf-output-style=JSON", binary)
    found = []
    for function in (each["Function"] for each in json.loads(text)[0]["BBAddrMap"]):
        for part in function["BB Ranges"] if function["At"] else ():
            for block in part["BB Entries"]:
                flags = sum(block[name] << bit for bit, name in enumerate(FLAGS))
                start = part["Base Address"] + block["Offset"]
                found.append((start, block["Size"], function["At"], block["ID"], flags))
    return sorted(found)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("clang-19", ""),
        ("clang-19", ESTIMATES),
        ("clang-22", f"{ESTIMATES} -mllvm -emit-bb-hash"),
        ("clang-22", "-fbasic-block-sections=all"),
    ],
)
def test_compilers_maps(tmp_path, compiler, flags):
    sources = sorted((TOOLS / "programs/c").glob("*.c"))
    objects = compile_objects(tmp_path, sources, MAP, *flags.split(), compiler=tool(compiler))
    binary = link(tmp_path / "app", objects, "-Wl,--gc-sections")
    assert sorted(rows(read_address_map([ElfFile(str(binary))]))) == listed_by_llvm(binary)


def test_landing_pads_and_discarded_copies_of_inline_functions(calculator):
    blocks = read_address_map([ElfFile(str(calculator.binary))])
    assert sorted(rows(blocks)) == listed_by_llvm(calculator.binary)
    assert blocks.has(1 << FLAGS.index("IsEHPad")).any()


def uleb(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + uleb(number >> 7)


SMALL = st.integers(0, 70_000)
BLOCKS = st.lists(st.tuples(SMALL, SMALL, st.lists(SMALL, min_size=1), st.integers(0, 31)))


@given(st.lists(st.tuples(st.integers(2, 5), st.integers(0, 2**63), BLOCKS), max_size=4))
def test_every_version(functions):
    """A block has an ID, a gap before it, the pieces between its calls, and flags."""
    data, expected = b"", []
    for version, function, blocks in functions:
        has_calls = version >= 3
        data += bytes([version]) + (32 * has_calls).to_bytes(1 + (version == 5), "little")
        data += function.to_bytes(8, "little") + uleb(len(blocks))
        end = function
        for identifier, gap, pieces, flags in blocks:
            sizes = [len(pieces) - 1, *pieces] if has_calls else [sum(pieces)]
            data += b"".join(map(uleb, [identifier, gap, *sizes, flags]))
            expected.append((end + gap, sum(pieces), function, identifier, flags))
            end += gap + sum(pieces)
    assert list(rows(read_blocks(data))) == expected
    if data:
        with pytest.raises(DamagedFile):
            read_blocks(data[:-1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x06\0\0", "app: .*too new.*version 6; build with clang 19 to 22"),
        (b"\x05\0\x01", "app: .*too new.*features 0x100"),
        (b"\x02\0" + bytes(8) + b"\xff" * 8 + b"\x7f", "app: damaged basic-block address map"),
    ],
)
def test_a_map_that_cannot_be_read(calculator, tmp_path, data, message):
    (tmp_path / "map").write_bytes(data)
    change = f"--update-section={SECTION}={tmp_path / 'map'}"
    run(llvm("llvm-objcopy"), change, calculator.binary, tmp_path / "app")
    with pytest.raises(ProfgenError, match=message) as caught:
        read_address_map([ElfFile(str(tmp_path / "app"))])
    assert ("damaged" in str(caught.value)) == ("damaged" in message)
