"""What kind of profile this is, in words."""

from __future__ import annotations

from profgen.base.arrays import distinct, exact_sum
from profgen.model.sample import SampleProfile

FLAGS = ("probe_based", "flat_contexts", "preinlined", "flow_sensitive", "md5_names", "partial")


def kind(profile: SampleProfile) -> str:
    basis = "probe-based" if profile.probe_based else "line-based"
    if profile.flat_contexts:
        return f"{basis}, flat contexts"
    # No flag marks contexts that were nested without the pre-inliner, but their attributes do.
    nested = profile.preinlined or profile.nodes.attributes.any()
    return f"{basis}, nested contexts" if nested else basis


def traits(profile: SampleProfile) -> list[str]:
    marks = {
        "pre-inlined": profile.preinlined,
        "flow-sensitive discriminators": profile.flow_sensitive,
        "MD5 names": profile.md5_names,
        "partial": profile.partial,
        "symbol list": profile.symbols,
    }
    return [trait for trait, present in marks.items() if present]


def one_line(profile: SampleProfile) -> str:
    nodes = profile.nodes
    functions = len(distinct(nodes.names[nodes.has_record]))
    total = exact_sum(nodes.totals[nodes.is_top])
    return f"{kind(profile)}, {counted(total, 'sample')} in {counted(functions, 'function')}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
