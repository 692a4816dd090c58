"""`show --debug-info`: the functions whose counters a binary's debug info describes."""

from __future__ import annotations

from collections.abc import Iterator

from profgen.base.names import decode_name, name_bytes
from profgen.readers.instr.correlation.records import InstrumentedBinary
from profgen.views.llvm.yaml_text import key_text, string_text


def summary_lines(binary: InstrumentedBinary, *, names: bool, size: bool) -> Iterator[str]:
    found = binary.functions().names
    if names:
        yield from map(decode_name, sorted(set(found)))
    if size:
        yield f"Counters section size: 0x{binary.counters.stop - binary.counters.start:x} bytes"
    yield f"Found {len(found)} functions"


def yaml_lines(binary: InstrumentedBinary) -> Iterator[str]:
    yield from ("---", "Probes:")
    for name, function_hash, offset, size, linkage_name, file, line in binary.declarations():
        fields = {
            "Linkage Name": linkage_name and string_text(name_bytes(linkage_name)),
            "CFG Hash": f"0x{function_hash:X}",
            "Counter Offset": f"0x{offset:X}",
            "Num Counters": size,
            "File": file and string_text(name_bytes(file)),
            "Line": line,
        }
        yield f"  - {key_text('Function Name')}{string_text(name)}"
        yield from (f"    {key_text(key)}{value}" for key, value in fields.items() if value)
    yield "..."
