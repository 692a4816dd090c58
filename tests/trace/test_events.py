"""Which events make the profile, in one file or in many."""

from dataclasses import replace

import pytest

import profgen
from tests.samples import DEMO, PID, maps_and_samples, profile_of, script, text_of

MAPS, SAMPLES = maps_and_samples()
FEW, MANY = SAMPLES[300:500], SAMPLES[500:]


def named(samples, event, has_branches):
    kept = [s if has_branches else replace(s, branches=(), address=s.ip) for s in samples]
    header = f"app {PID} 1.000001: {event}: " * bool(event)
    return script(MAPS) + "".join(header + sample.text() for sample in kept)


def generate(folder, texts, **options):
    paths = [folder / f"host{number}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return profgen.generate(DEMO, paths, **options)


@pytest.mark.parametrize(
    ("of_few", "of_many", "has_branches", "used"),
    [
        ("cycles:u", "cache-misses:u", False, FEW),
        ("cpu-clock", "stalled-cycles-frontend", False, FEW),
        ("cache-misses", "page-faults", False, MANY),
        ("cpu_core/cycles/P", "cpu_atom/cycles/P", False, FEW + MANY),
        ("br_inst_retired.near_taken:upp", "br_misp_retired.near_taken:upp", True, FEW),
        ("branches:u", "branch-misses:u", True, FEW),
        ("unheard_of", "branch-misses", True, FEW),
        ("branches:u", "cycles:u", True, FEW),
        ("cpu_core/branches,period=9/u", "cpu_atom/branches/u", True, FEW + MANY),
        ("br_inst_retired.near_taken", "ex_ret_brn_tkn:u", True, FEW + MANY),
        ("cpu/event=0xc4,umask=0x20/upp", "r20c4:u", True, FEW + MANY),
        ("", "cycles", True, FEW + MANY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_give_what_their_join_gives(tmp_path, caplog, of_few, of_many, has_branches, used):
    texts = [named(FEW, of_few, has_branches), named(MANY, of_many, has_branches)]
    wanted = profile_of(tmp_path, named(used, "", has_branches))
    for inputs in (texts, texts[::-1], ["".join(texts)]):
        profile = generate(tmp_path, inputs)
        assert text_of(profile) == wanted
        summary = profile.run_summary
        assert summary["used"] + sum(summary["dropped"].values()) == len(FEW + MANY)
        assert ("other event" in summary["dropped"]) is (used != FEW + MANY)
    is_warned = f"took {of_few}, left out {of_many}" in caplog.text
    assert is_warned is (has_branches and used == FEW)


@pytest.mark.parametrize(
    ("event", "used"),
    [
        ("branch-misses", MANY),
        ("cpu/event=0xc4,umask=0x20/u", FEW),
        ("cpu/event=0xc4,umask=0x20/u,branch-misses", FEW + MANY),
    ],
    ids=range(3),
)
def test_events_that_are_asked_for(tmp_path, event, used):
    text = named(FEW, "cpu/event=0xc4,umask=0x20/u", True) + named(MANY, "branch-misses:u", True)
    assert profile_of(tmp_path, text, event=event) == profile_of(tmp_path, script(MAPS + used))


def test_a_file_of_another_event_is_as_harmless_as_in_the_join(tmp_path):
    texts = [named(FEW, "branches", True), named(MANY, "branch-misses", True)]
    wanted = profile_of(tmp_path, script(MAPS + MANY))
    assert text_of(generate(tmp_path, texts, event="branch-misses")) == wanted
    with pytest.raises(profgen.ProfgenError, match="it has branch-misses, branches"):
        generate(tmp_path, texts, event="cycles")
