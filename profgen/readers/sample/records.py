"""The records of LLVM's two binary formats: summary, contexts, functions and metadata."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from profgen.model.sample import (
    MAX_DISCRIMINATOR,
    MAX_OFFSET,
    NO_LOCATION,
    Context,
    Frame,
    FunctionSamples,
    Location,
    SampleProfile,
    base_context,
)
from profgen.readers.sample.blocks import Block, NumberStream
from writers.sample.memo import Memo

Take = Callable[[], int]


def read_summary(block: Block) -> int:
    """Returns the number of functions. All else is computed again when it is needed."""
    *_, functions, entries = block.numbers(6)
    block.numbers(3 * entries)
    return functions


def _location(take: Take) -> Location:
    offset, discriminator = location = take(), take()
    if offset > MAX_OFFSET or discriminator > MAX_DISCRIMINATOR:
        raise ValueError(f"the location {offset}.{discriminator} is out of range")
    return location


class RecordReader:
    """Adds records to a profile. A function that comes twice adds up, as in LLVM."""

    def __init__(self, profile: SampleProfile, names: list[str], *, vtables: bool = False) -> None:
        self._profile, self._names, self._with_vtables = profile, names, vtables
        self._contexts: list[Context] = []

    def read_contexts(self, block: Block) -> None:
        frame_of = Memo(self._frame).__getitem__  # contexts repeat the same frames many times over
        with NumberStream(block) as numbers:
            triples = zip(*[numbers.rest] * 3, strict=False)
            for _ in range(numbers.take()):
                size = numbers.take()
                context = tuple(map(frame_of, islice(triples, min(size, len(block.data)))))
                if not 0 < size == len(context):
                    raise ValueError(f"a context cannot have {size} frames here")
                if context[-1][1] != NO_LOCATION:
                    context = context[:-1] + base_context(context[-1][0])
                self._contexts.append(context)

    def _frame(self, numbers: tuple[int, ...]) -> Frame:
        take = iter(numbers).__next__
        return self._names[take()], _location(take)

    def read_functions(self, block: Block) -> None:
        functions = self._profile.functions
        with NumberStream(block) as numbers:
            take = numbers.take
            while numbers.has_more():
                head, context = take(), self._context(take())
                top = functions.get(context)
                if top is None:
                    top = functions[context] = FunctionSamples(context[-1][0])
                top.head += head
                self._read_tree(take, top)

    def read_metadata(self, block: Block, *, checksums: bool, attributes: bool) -> None:
        """Records of functions that the profile lacks are read and dropped."""
        absent = FunctionSamples("")
        with NumberStream(block) as numbers:
            take = numbers.take
            parents: list[tuple[FunctionSamples, int]] = []  # with the inlinees still to come
            while parents or numbers.has_more():
                if parents:
                    parent, left = parents.pop()
                    if left > 1:
                        parents.append((parent, left - 1))
                    samples = parent.inlinees.get((_location(take), self._names[take()]), absent)
                else:
                    samples = self._profile.functions.get(self._context(take()), absent)
                if checksums:
                    samples.checksum = take()
                if attributes:
                    samples.attributes = take()
                if not self._profile.flat_contexts and (inlinees := take()):
                    parents.append((samples, inlinees))

    def _context(self, index: int) -> Context:
        flat = self._profile.flat_contexts
        return self._contexts[index] if flat else base_context(self._names[index])

    def _read_tree(self, take: Take, top: FunctionSamples) -> None:
        pending = [(top, self._read_body(take, top))]
        while pending:
            samples, left = pending.pop()
            if left:
                inlined = samples.inlinee(_location(take), self._names[take()])
                pending += ((samples, left - 1), (inlined, self._read_body(take, inlined)))
            elif self._with_vtables:
                for _ in range(take()):
                    location = _location(take)
                    for _ in range(take()):
                        samples.add_vtable(location, self._names[take()], take())

    def _read_body(self, take: Take, samples: FunctionSamples) -> int:
        """Returns the number of inline instances that follow."""
        samples.total += take()
        body = samples.body
        for _ in range(take()):
            location = _location(take)
            body[location] = body.get(location, 0) + take()
            if targets := take():
                for _ in range(targets):
                    samples.add_call(location, self._names[take()], take())
        return take()
