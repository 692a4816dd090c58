"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client

import profgen
from tests.samples import DEMO, text_of
from tests.support import ROOT
from tests.support import profgen as command

LOCAL = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOCAL],
                cwd=tmp_path,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        start("scheduler", "--port=0", f"--scheduler-file={file}")
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers


def test_a_worker_dies_mid_run(fleet, cluster):
    (files, wanted), (client, workers) = fleet, cluster
    address = client.scheduler.address
    assert text_of(profgen.generate(DEMO, files, scheduler=address)) == wanted
    assert text_of(profgen.generate(DEMO, files, executor=client.get_executor())) == wanted

    def tasks_done():
        return min(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(profgen.generate, DEMO, files * 20, scheduler=address)
        until(lambda: tasks_done() > before + 5 or running.done())
        assert not running.done()
        workers[0].kill()
        profile = running.result()
    alone = profgen.generate(DEMO, [(file, 20) for file in files], jobs=1)
    assert text_of(profile) == text_of(alone)
    assert profile.run_summary["samples"] == 20 * alone.run_summary["samples"]


@pytest.mark.parametrize("fleet", [("demo/perf", "demo/lines")], indirect=True)
def test_a_scheduler_that_does_not_answer(tmp_path, fleet):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        flags = ["--binary", DEMO, "--ps", fleet[0][0], "--scheduler", address]
        done = command(*flags, "-o", tmp_path / "out")
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    assert f"{address}: no answer from a Dask scheduler" in message
