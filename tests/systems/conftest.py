import pytest

from tests.systems.builds import build_server, merged_by_llvm


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    return build_server(tmp_path_factory.mktemp("server"))


@pytest.fixture(scope="session")
def stacked_server(tmp_path_factory):
    return build_server(tmp_path_factory.mktemp("stacked"), record=["-g"])


@pytest.fixture(scope="session")
def wanted(server, tmp_path_factory):
    """LLVM's profile of the server and its libraries."""
    return merged_by_llvm(tmp_path_factory.mktemp("wanted"), server.binaries, server.text)
