import pytest

from tests.layout.builds import MAP, compile_objects, link, record
from tests.support import TOOLS


@pytest.fixture(scope="session")
def calculator(tmp_path_factory):
    """A recorded C++ program that throws exceptions. It has the address map, and no DWARF."""
    folder = tmp_path_factory.mktemp("calculator")
    sources = sorted((TOOLS / "programs/cxx").glob("*.cpp"))
    objects = compile_objects(folder, sources, MAP, "-funique-internal-linkage-names")
    return record(link(folder / "app", objects), "100")
