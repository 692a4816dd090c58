import os

import pytest

from profgen.recorder import placement, procfs
from tests.recorder.recordings import running

CPUS = os.sched_getaffinity(0)


@pytest.mark.parametrize("cpu", sorted(CPUS)[:2])
def test_a_helper_takes_the_cpu_and_then_leaves_it(cpu):
    with running("cat") as helper:
        placement.take_cpu(helper.pid, cpu)
        print("wake up", file=helper.stdin, flush=True)
        assert helper.stdout.readline() and procfs.last_cpu(helper.pid) == cpu
        placement.leave_cpu(helper.pid, cpu)
        assert os.sched_getaffinity(helper.pid) == (CPUS - {cpu} or CPUS)


def test_a_cpu_that_the_recorder_may_not_use_is_not_taken():
    with running("cat") as helper:
        placement.take_cpu(helper.pid, min(CPUS))
        placement.take_cpu(helper.pid, max(CPUS) + 1)
        assert os.sched_getaffinity(helper.pid) == CPUS
