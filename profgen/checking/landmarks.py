"""What a profile and a binary both say of a function's source, however it was optimised.

A *landmark* is a line that has code, a discriminator on a line, or a call of some function on a
line. It does not matter whether the function or its callee was inlined.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from profgen.base.arrays import Column, Indices, among, begins_run, group, join_rows, take_rows
from profgen.carrying.outlines import Outline
from profgen.checking.names import ProfileNames
from profgen.gcc.checking import Namesakes
from profgen.model.drafts import with_nodes
from profgen.model.location import OFFSET_LIMIT, discriminators_of, offsets_of
from profgen.model.sample import NO_NAME, ROOT, SampleProfile
from profgen.model.trees import nearest_marked
from symbolizer.binary import Binary
from symbolizer.dwarf.scopes import NO_SCOPE

LINE = 0
# Far down in a long file, line 0 wraps around to a small offset, yet well past the function's end.
MAX_GAP = 1000
HOT_RATIO = 12  # of a record's highest count to that of a line which is not hot
ZERO_STEP = 2 * OFFSET_LIMIT


class Landmarks(NamedTuple):
    functions: Indices  # numbers of names in the profile
    offsets: Indices
    marks: Indices  # LINE, a discriminator, or minus the number of a callee's name

    @classmethod
    def empty(cls) -> Landmarks:
        return cls(*np.zeros((3, 0), np.intp))

    def distinct(self) -> Landmarks:
        return Landmarks(*group(self)[0])


def _landmarks(functions: Indices, offsets: Column, marks: Column) -> Landmarks:
    found = Landmarks(functions, offsets.astype(np.intp), marks.astype(np.intp))
    is_new = begins_run(found)  # neighbours are often equal, and need no sorting
    return take_rows(found, is_new & (functions != NO_NAME) & (offsets < OFFSET_LIMIT))


def _with_lines(*tables: Landmarks) -> Landmarks:
    found = join_rows(*tables).distinct()
    functions, offsets, _ = found
    follows_gap = np.diff(offsets, prepend=0) > MAX_GAP
    follows_gap &= offsets == offsets[np.searchsorted(functions, functions, "right") - 1]
    strays = (functions * OFFSET_LIMIT + offsets)[follows_gap]
    found = take_rows(found, ~among(functions * OFFSET_LIMIT + offsets, strays))
    return join_rows(found, found._replace(marks=np.full_like(found.marks, LINE))).distinct()


def of_profile(profile: SampleProfile) -> Landmarks:
    nodes, bodies, calls = profile.nodes, profile.bodies, profile.calls
    inner = take_rows(nodes, nodes.parents > ROOT)
    locations = bodies.locations
    return _with_lines(
        _landmarks(nodes.names[bodies.nodes], offsets_of(locations), discriminators_of(locations)),
        _landmarks(nodes.names[calls.nodes], offsets_of(calls.locations), -calls.names),
        _landmarks(nodes.names[inner.parents], offsets_of(inner.sites), -inner.names),
    )


def of_hot_lines(profile: SampleProfile) -> Landmarks:
    """In a sum of two revisions, the lines of the one that has most of the counts."""
    nodes, bodies, calls = profile.nodes, profile.bodies, profile.calls
    hottest = np.zeros(nodes.size, np.uint64)
    np.maximum.at(hottest, bodies.nodes, bodies.counts)
    least = hottest // HOT_RATIO
    bodies = take_rows(bodies, bodies.counts > least[bodies.nodes])
    calls = take_rows(calls, calls.counts > least[calls.nodes])
    is_hot = nodes.totals > nodes.totals[nodes.parents] // HOT_RATIO
    hot = with_nodes(profile, parents=np.where(is_hot, nodes.parents, ROOT))
    return of_profile(replace(hot, bodies=bodies, calls=calls))


class CodeFacts(NamedTuple):
    """What the code of some functions shows, with all that is inlined in them."""

    landmarks: Landmarks
    undeclared: Indices  # the functions whose debug info does not say where they begin
    new_calls: Landmarks  # the lines that call functions which the profile lacks
    zeros: Indices  # a function times ZERO_STEP, plus the offset of its line 0


def of_code(binary: Binary, owners: Indices, names: ProfileNames) -> CodeFacts:
    """`owners` are indices into `binary.functions.names`."""
    outline = Outline(binary, owners, SampleProfile(), columns=False)
    numbers, callees = names.numbers(outline.names), outline.rows.callees
    functions, locations = numbers[outline.rows.functions], outline.rows.locations
    offsets, is_call = offsets_of(locations), callees != NO_NAME
    # Flow-sensitive discriminators are the optimiser's, and differ from build to build.
    marks = discriminators_of(locations) * (not binary.flow_sensitive)
    calls = _landmarks(functions * is_call, offsets, -numbers[callees])
    is_declared = (numbers != NO_NAME) & (outline.zeros > 0)
    return CodeFacts(
        _with_lines(_landmarks(functions * ~is_call, offsets, marks), calls),
        numbers[(numbers != NO_NAME) & (outline.zeros == 0)],
        take_rows(calls, calls.marks == -NO_NAME),
        (numbers * ZERO_STEP + outline.zeros)[is_declared],
    )


def of_namesakes(binary: Binary, namesakes: Namesakes, names: ProfileNames) -> CodeFacts:
    """`of_code` for these functions, with the landmarks of each also under its own name."""
    ranges, numbers = np.array(list(namesakes)), np.full(len(binary.functions.starts), NO_NAME)
    numbers[ranges] = names.numbers(list(namesakes.values()))
    owners = np.unique(binary.functions.owners[ranges])
    addresses = binary.code.instructions(*binary.functions.ranges_of(owners)).addresses
    places, scopes = binary.locate(addresses), binary.scopes.columns()
    is_placed = (places.lines > 0) & (places.scopes != NO_SCOPE)
    functions = numbers[binary.functions.range_at(addresses[is_placed])]
    # Inlined code is a landmark through the outermost call that it came from.
    is_outer = scopes.parents == NO_SCOPE
    parents = scopes.parents.astype(np.intp)
    calls = nearest_marked(parents, is_outer | is_outer[parents])[places.scopes[is_placed]]
    offsets = np.where(is_outer[calls], places.offsets[is_placed], scopes.call_offsets[calls])
    callees = names.numbers(binary.scopes.distinct_names)[scopes.names[calls]] * ~is_outer[calls]
    facts = of_code(binary, owners, names)
    return facts._replace(
        landmarks=_with_lines(facts.landmarks, _landmarks(functions, offsets, -callees))
    )
