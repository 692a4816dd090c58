"""Profiles from samples without branches."""

import re
from pathlib import Path

import pytest

import profgen as library
from profgen.profile import model_of
from tests.records import records_of
from tests.support import profgen, run, tool

SOURCE = Path(__file__).parent / "programs" / "timed.c"


class Program:
    def __init__(self, path):
        self.path = path
        run(tool("gcc"), "-O2", "-g", "-no-pie", "-fno-omit-frame-pointer", SOURCE, "-o", path)
        self.code = {}
        listing = run(tool("objdump"), "-d", "--no-show-raw-insn", path)
        for name, body in re.findall(r"<(\w+)>:\n((?: +\w+:\t.*\n)+)", listing):
            lines = re.findall(r"(\w+):\t(.*)", body)
            self.code[name] = [
                (int(a, 16), text) for a, text in lines if not re.search("nop|%ax,%ax", text)
            ]

    def addresses(self, function):
        return [address for address, _ in self.code[function]]

    def after_call(self, function):
        index = next(i for i, (_, text) in enumerate(self.code[function]) if "call" in text)
        return self.code[function][index + 1][0]

    def path_through(self, function, taken):
        """The instructions of one run, in which conditional branches are all taken or none is."""
        code, addresses, index, path = self.code[function], self.addresses(function), 0, []
        while True:
            address, text = code[index]
            path.append(address)
            if text.startswith("ret"):
                return path
            jumps = text.startswith("jmp") or (taken and text.startswith("j"))
            index = addresses.index(int(text.split()[1], 16)) if jumps else index + 1

    def profile(self, stacks):
        """One sample for each stack of addresses, innermost first."""
        recording = self.path.with_name("perf.txt")
        samples = ("\n" + "".join(f"\t{a:16x}\n" for a in stack) for stack in stacks)
        flat = (f" {stack[0]:16x}\n" for stack in stacks)
        recording.write_text("".join(samples if max(map(len, stacks)) > 1 else flat))
        profile = library.generate(self.path, recording)
        return records_of(model_of(profile))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("timer") / "app")


def short_and_long(program):
    return sorted((program.path_through("diamond", taken) for taken in (False, True)), key=len)


def test_counts_are_runs_and_not_time(program):
    short, long = short_and_long(program)
    functions = program.profile([[address] for address in 30 * short + 10 * long])
    diamond = functions["diamond"]
    counts = [diamond.head, diamond.line(3), diamond.line(5), functions["note"].head]
    assert counts == pytest.approx([4000, 3000, 1000, 3000], rel=0.02)


def test_a_block_without_samples_stays_zero(program):
    short, _ = short_and_long(program)
    diamond = program.profile([[address] for address in 30 * short])["diamond"]
    assert diamond.line(5) == 0 and diamond.line(3) == pytest.approx(3000, rel=0.02)


def test_flow_passes_through_a_block_that_chance_has_missed(program):
    short, long = short_and_long(program)
    entry = short[: next(i for i, address in enumerate(short) if address not in long)]
    functions = program.profile([[address] for address in long if address not in entry])
    assert 50 < functions["diamond"].head <= 100


def test_stacks_give_indirect_targets_by_calls_and_before_tail_calls(program):
    inside = [program.after_call("dispatch"), program.after_call("main")]
    stacks = 50 * [[address, inside[1]] for address in program.addresses("dispatch")]
    for function, runs in (("heavy", 10), ("light", 30), ("finish", 10)):
        addresses = program.addresses(function)
        texts = [text for _, text in program.code[function]]
        framed = addresses[texts.index("mov    %rsp,%rbp") + 1 : texts.index("pop    %rbp") + 1]
        stacks += runs * [[a, *(inside if a in framed else inside[1:])] for a in addresses]
    stacks += 10 * [[address, inside[1]] for address in program.addresses("forward")]
    (targets,) = program.profile(stacks)["dispatch"].calls.values()
    assert targets == pytest.approx({"heavy": 1000, "light": 3000, "forward": 1000}, rel=0.05)


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["plain", "stacks"])
def test_a_real_recording(program, tmp_path, flags):
    data, output = tmp_path / "perf.data", tmp_path / "app.prof"
    record = [tool("perf"), "record", "-qN", "-e", "cpu-clock:u", *flags, "-o", data]
    run(*record, "--", program.path, 10_000_000)
    done = profgen("--binary", program.path, "--perfdata", data, "--format=text", "-o", output)
    assert done.returncode == 0 and "`profgen record` gives a better profile" in done.stderr
    assert re.search(r"^diamond:[1-9]\d*:[1-9]", output.read_text(), re.MULTILINE)
    assert (" heavy:" in output.read_text()) == bool(flags)
