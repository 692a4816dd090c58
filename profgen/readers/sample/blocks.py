"""Stretches of a binary profile, which can say where in the file something is wrong."""

from __future__ import annotations

from operator import length_hint
from types import TracebackType

from profgen.model.sample import MAX_COUNT
from profgen.readers.sample.leb128 import decode_numbers


class DamagedProfile(Exception):
    """The message is the place and the cause. The caller adds the file's name."""


class Block:
    """A file or one section of it, read from front to back."""

    def __init__(self, data: bytes, offset: int = 0, *, inflated: bool = False) -> None:
        self.data, self.position = data, 0
        self._offset, self._inflated = offset, inflated

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def damaged(self, cause: str) -> DamagedProfile:
        if self._inflated:
            place = f"byte {self.position} of the section compressed at offset {self._offset}"
        else:
            place = f"byte offset {self._offset + self.position}"
        return DamagedProfile(f"{place}: {cause}")

    def unreadable_number(self) -> DamagedProfile:
        too_long = self.remaining >= 10
        return self.damaged("a number is too large" if too_long else "the data ends too early")

    def numbers(self, count: int) -> list[int]:
        numbers, self.position = decode_numbers(self.data, self.position, min(count, MAX_COUNT))
        if len(numbers) < count:
            raise self.unreadable_number()
        return numbers

    def number(self) -> int:
        return self.numbers(1)[0]

    def take(self, size: int) -> bytes:
        if size > self.remaining:
            raise self.damaged("the data ends too early")
        self.position += size
        return self.data[self.position - size : self.position]

    def strings(self, count: int) -> list[str]:
        """`count` strings that each end in a NUL."""
        if count > self.remaining:
            raise self.damaged(f"there is no room for {count} names")
        *strings, rest = self.data[self.position :].split(b"\0", count)
        self.position = len(self.data) - len(rest)
        if len(strings) < count:
            raise self.damaged("the data ends too early")
        return [string.decode("utf-8", "surrogateescape") for string in strings]


class NumberStream:
    """The rest of a block, when it is all numbers.

    Inner loops call `take` without any checks. Leaving the `with` block turns what can go wrong
    (no number left, an index outside its table, a ValueError) into an error with the position.
    """

    def __init__(self, block: Block) -> None:
        self._block, self._start = block, block.position
        numbers, self._end = decode_numbers(block.data, block.position, MAX_COUNT)
        self._count, self.rest = len(numbers), iter(numbers)
        self.take = self.rest.__next__

    def has_more(self) -> bool:
        return length_hint(self.rest) > 0 or self._end < len(self._block.data)

    def __enter__(self) -> NumberStream:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        block = self._block
        if isinstance(error, StopIteration):
            block.position = self._end
            raise block.unreadable_number() from None
        if isinstance(error, IndexError | ValueError):
            before = self._count - length_hint(self.rest) - 1
            _, block.position = decode_numbers(block.data, self._start, max(before, 0))
            is_index = isinstance(error, IndexError)
            raise block.damaged("an index lies outside its table" if is_index else str(error))
