from typing import TypeAlias

from symbolizer.dwarf.units import Unit

Variable: TypeAlias = tuple[int | None, bytes | None, int | None, int | None, int]

def counter_variables(unit: Unit) -> list[Variable]: ...
