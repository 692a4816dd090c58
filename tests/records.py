"""Sample profiles as plain nested objects, which tests can write down and compare."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from profgen.model.location import location_of
from profgen.model.reduction import reduced
from profgen.model.sample import NO_NODE, ROOT, Bodies, Nodes, SampleProfile, Targets

COLUMN_FIELDS = ("names", "nodes", "bodies", "calls", "vtables")


@dataclass(repr=False)
class Record:
    """A location is a pair of offset and discriminator."""

    name: str
    total: int = 0
    head: int = 0
    body: dict = field(default_factory=dict)
    calls: dict = field(default_factory=dict)  # by location, then by name
    vtables: dict = field(default_factory=dict)
    inlinees: dict = field(default_factory=dict)  # by location and name
    checksum: int = 0
    attributes: int = 0
    callers: tuple = ()  # of a flat context: names and locations, outermost first

    def inlinee(self, site, name):
        return self.inlinees.setdefault((site, name), Record(name))

    def add_call(self, location, callee, count):
        self.body.setdefault(location, 0)
        self.calls.setdefault(location, {})[callee] = count

    def line(self, offset):
        return max(count for (each, _), count in self.body.items() if each == offset)

    def walk(self):
        pending = [self]
        while pending:
            yield (record := pending.pop())
            pending += record.inlinees.values()


def build(records, **flags):
    """The profile of these top-level records. Those with the same key add up."""
    names, tables = {"": 0}, {"bodies": [], "calls": [], "vtables": []}
    nodes = [(NO_NODE, 0, 0, False, False, 0, 0, 0, 0)]

    def number(name):
        return names.setdefault(name, len(names))

    for top in records:
        parent, site = ROOT, (0, 0)
        for name, location in top.callers:
            nodes.append((parent, location_of(*site), number(name), False, False, 0, 0, 0, 0))
            parent, site = len(nodes) - 1, location
        pending = [(parent, site, top)]
        while pending:
            parent, site, record = pending.pop()
            node, key = len(nodes), (parent, location_of(*site), number(record.name))
            counts = record.total, record.head, record.checksum, record.attributes
            nodes.append((*key, record is not top, True, *counts))
            tables["bodies"] += [(node, location_of(*at), n) for at, n in record.body.items()]
            for table in ("calls", "vtables"):
                for at, targets in getattr(record, table).items():
                    tables[table] += [
                        (node, location_of(*at), number(t), n) for t, n in targets.items()
                    ]
            pending += [(node, at, each) for (at, _), each in reversed(record.inlinees.items())]
    return reduced(
        SampleProfile(
            list(names),
            _columns(Nodes.only_root(), nodes),
            _columns(Bodies.empty(), tables["bodies"]),
            _columns(Targets.empty(), tables["calls"]),
            _columns(Targets.empty(), tables["vtables"]),
            **flags,
        )
    )


def _columns(like, rows):
    return type(like)(*(np.array([row[i] for row in rows], c.dtype) for i, c in enumerate(like)))


def _rows(table):
    return list(zip(*(column.tolist() for column in table), strict=True))


def records_of(profile):
    """The top-level records: by name, or flat contexts by their callers and name."""
    check_invariants(profile)
    records, tops = [], {}
    for node, row in enumerate(_rows(profile.nodes)):
        parent, site, name, inlined, has_record, total, head, checksum, attributes = row
        record = Record(profile.names[name], total, head, checksum=checksum, attributes=attributes)
        records.append(record)
        if inlined:
            records[parent].inlinees[divmod(site, 2**32), record.name] = record
        elif has_record:
            record.callers = tuple((n, divmod(at, 2**32)) for n, at in profile.frames(node)[:-1])
            tops[(*record.callers, record.name) if record.callers else record.name] = record
    for node, location, count in _rows(profile.bodies):
        records[node].body[divmod(location, 2**32)] = count
    for table in ("calls", "vtables"):
        for node, location, name, count in _rows(getattr(profile, table)):
            targets = getattr(records[node], table).setdefault(divmod(location, 2**32), {})
            targets[profile.names[name]] = count
    return tops


def contents(profile):
    """The records and the flags, for comparisons."""
    flags = [each.name for each in dataclasses.fields(profile) if each.name not in COLUMN_FIELDS]
    return records_of(profile), {name: getattr(profile, name) for name in flags}


def check_invariants(profile):
    """Those that SampleProfile states, in its order."""
    nodes, tables = profile.nodes, (profile.bodies, profile.calls, profile.vtables)
    parents, numbers = nodes.parents[1:], np.arange(1, nodes.size)
    assert profile.names[0] == "" and len(set(profile.names)) == len(profile.names)
    assert not nodes.has_record[ROOT] and ((parents >= ROOT) & (parents < numbers)).all()
    assert len(set(_rows(nodes.keys))) == nodes.size and not nodes.sites[1:][parents == ROOT].any()
    assert not any(column[~nodes.has_record].any() for column in nodes[5:])
    assert all(nodes.has_record[table.nodes].all() for table in tables)
    assert nodes.has_record[np.setdiff1d(numbers, parents)].all()
    assert nodes.has_record[nodes.inlined].all() and not nodes.heads[nodes.inlined].any()
    assert nodes.has_record[nodes.parents[nodes.inlined]].all()
    assert nodes.inlined[1:][nodes.inlined[parents]].all()
    assert profile.flat_contexts or (nodes.inlined[1:] | (parents == ROOT)).all()
    keys = [_rows(table[:-1]) for table in tables]
    assert all(rows == sorted(set(rows)) for rows in keys)
    assert {row[:2] for row in keys[1]} <= set(keys[0])
