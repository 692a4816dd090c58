"""Every flag in the help of LLVM's tools is compared with LLVM's result.

Another subcommand is one more entry of COMPARED.
"""

import re

import pytest

from tests.llvm_flags import test_generate, test_merge, test_order, test_overlap, test_show
from tests.llvm_flags.comparison import flags_under_test

COMPARED = {
    test_generate.GENERATE: flags_under_test(test_generate.CASES + test_generate.WITHOUT_EFFECT),
    test_merge.MERGE: flags_under_test(test_merge.CASES + test_merge.WITHOUT_EFFECT),
    test_show.SHOW: flags_under_test(test_show.CASES + test_show.WITHOUT_EFFECT),
    test_overlap.OVERLAP: flags_under_test(test_overlap.CASES + test_overlap.WITHOUT_EFFECT),
    test_order.ORDER: flags_under_test(test_order.CASES + test_order.WITHOUT_EFFECT),
}
HELP_FLAGS = {"-h", "--help", "--help-hidden", "--help-list", "--help-list-hidden"}
UNADVERTISED = HELP_FLAGS | {"--print-options", "--print-all-options"}

every_tool = pytest.mark.parametrize("tool", COMPARED, ids=lambda tool: tool.name)


def flags_in(help_text):
    entries = re.findall(r"(?m)^(?:  | {6})(-.*?)(?:  | - |$)", help_text)
    return {re.match(r"[\w-]+", flag)[0] for entry in entries for flag in entry.split(", ")}


@every_tool
def test_each_flag_is_compared(tool):
    flags = flags_in(tool.theirs(["--help-hidden"]).printed)
    assert flags > HELP_FLAGS | {"--output"}
    assert flags - COMPARED[tool] - HELP_FLAGS - {"--version"} == set()


@every_tool
@pytest.mark.parametrize("flag", sorted(HELP_FLAGS))
def test_the_help_lists_what_llvms_does(tool, capfd, flag):
    theirs, ours = tool.theirs([flag]), tool.ours([flag], capfd)
    assert theirs.succeeded and ours.succeeded
    lacking = flags_in(theirs.printed) - flags_in(ours.printed)
    assert lacking <= UNADVERTISED


@every_tool
def test_the_version_is_printed(tool, capfd):
    for outcome in tool.theirs(["--version"]), tool.ours(["--version"], capfd):
        assert outcome.succeeded and re.search(r"\d+\.\d+\.\d+", outcome.printed)
