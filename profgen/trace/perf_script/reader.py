"""Streams `perf script` text through its parser."""

from __future__ import annotations

import re
from collections.abc import Callable
from io import BufferedIOBase

from profgen.base.errors import ProfgenError
from profgen.trace.mappings.events import Event, parse_event
from profgen.trace.perf_script.parser import ScriptParser
from profgen.trace.sinks.sink import Sink
from profgen.trace.tally import Oddity, Outcome, Tally

CHUNK = 1 << 18  # stays in the processor's cache between reading and parsing
MAX_LINE = 1 << 22

_BRANCH_FLAGS = re.compile(rb"/[MP]N?/[-X]/[-A]/\d")


class ScriptReader:
    def __init__(self, name: str, sink: Sink, on_event: Callable[[Event], None]) -> None:
        self._name = name
        self._on_event = on_event
        self._parser = ScriptParser(sink, self._record)
        self._tally = Tally()

    def read(self, head: bytes, stream: BufferedIOBase, advance: Callable[[int], None]) -> Tally:
        """`head` is what has been read from the stream already."""
        _check_spelling(self._name, head)
        parser = self._parser
        try:
            parser.finish(self._feed(head, stream, advance))
        except ValueError as error:
            raise ProfgenError(
                f"{self._name}:{parser.line}: {error}; give the unedited output of `perf script`"
            ) from error
        finally:
            del self._parser  # it refers back to this reader, and holds all the sink's memory
        place = f"{self._name}:{parser.first_unreadable_line}"
        self._tally.note(Oddity.UNREADABLE_LINES, place, parser.unreadable_lines)
        self._tally.note(Oddity.CUT, self._name, parser.is_cut)
        self._tally.outcomes["", Outcome.DAMAGED] += parser.cut_samples
        return self._tally

    def _feed(self, head: bytes, stream: BufferedIOBase, advance: Callable[[int], None]) -> bytes:
        """Parses all whole lines, and returns the rest."""
        buffer, held = bytearray(head), len(head)
        while True:
            if len(buffer) < held + CHUNK:
                buffer = buffer + bytes(CHUNK)
            view = memoryview(buffer)
            count = stream.readinto(view[held : held + CHUNK])
            advance(count)
            held += count
            whole = buffer.rfind(b"\n", 0, held) + 1
            if whole:
                self._parser.feed(view[:whole])
                buffer[: held - whole] = buffer[whole:held]
                held -= whole
            if held > MAX_LINE:
                held = len(buffer[:held].rstrip(b"\0")) + 1  # a crash can leave a tail of zeros
                if held > MAX_LINE - CHUNK:
                    raise ValueError(f"the next line is longer than {MAX_LINE >> 20} MiB")
            if not count:
                return bytes(buffer[:held])

    def _record(self, text: bytes) -> bool:
        try:
            event = parse_event(text)
        except ValueError:
            self._tally.note(Oddity.UNREADABLE_LINES, f"{self._name}:{self._parser.line}")
            return False
        if event is not None:
            self._parser.add_task(event.process)
            self._parser.add_task(event.thread)
            self._on_event(event)
        return event is not None


def _check_spelling(name: str, head: bytes) -> None:
    """These forms would otherwise pass for a recording without samples or without branches."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ProfgenError(f"{name}: the text is UTF-16; save it as UTF-8")
    if b"\r" in head and b"\n" not in head and b"\0" not in head:
        raise ProfgenError(f"{name}: lines end in CR alone; save it with LF or CRLF")
    if _BRANCH_FLAGS.search(head) and b"/0x" not in head:
        raise ProfgenError(f"{name}: the branches are symbols; print `brstack`, not `brstacksym`")
