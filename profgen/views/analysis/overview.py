"""What kind of profile this is, in words."""

from __future__ import annotations

from profgen.model.sample import SampleProfile

FLAGS = ("probe_based", "flat_contexts", "preinlined", "flow_sensitive", "md5_names", "partial")


def kind(profile: SampleProfile) -> str:
    basis = "probe-based" if profile.probe_based else "line-based"
    if profile.flat_contexts:
        return f"{basis}, flat contexts"
    # No flag marks contexts that were nested without the pre-inliner, but their attributes do.
    nested = profile.preinlined or any(samples.attributes for samples in profile.walk())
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
    functions = len({samples.name for samples in profile.walk()})
    total = sum(samples.total for samples in profile.functions.values())
    return f"{kind(profile)}, {counted(total, 'sample')} in {counted(functions, 'function')}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
