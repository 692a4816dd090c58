import gzip

import pytest

from tests.perf_data import CALLCHAIN, USUAL, Event, perf_data
from tests.samples import expected, maps_and_samples, moved, script

HOSTS = 6


@pytest.fixture(params=[("demo/perf", "demo/lines"), ("demo/perf-stacks", "demo/nested")], ids="LC")
def fleet(request, tmp_path):
    """One recording dealt out to hosts, each with its own addresses and format; and its profile."""
    trace, result = request.param
    maps, samples = maps_and_samples(trace)
    (folder := tmp_path / "hosts").mkdir()
    for host in range(HOSTS):
        own = [moved(record, host << 32, 100 + host) for record in maps + samples[host::HOSTS]]
        forms = (
            script(own).encode(),
            gzip.compress(script(own, pids=True).encode(), 1),
            perf_data(own, [Event(fields=USUAL | CALLCHAIN)]),
        )
        (folder / f"host{host}").write_bytes(forms[host % 3])
    return sorted(folder.iterdir()), expected(result)
