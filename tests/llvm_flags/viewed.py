"""The profiles that `show`, `overlap` and `order` are compared on: committed ones, and random."""

import random
import shutil

from tests.memory.cases import APP, random_raw
from tests.support import TESTDATA, llvm, run

CALLEES = "f1", "f2", "f30", "recordless", "** External Symbol **"


def instr_text(chance, header=":ir", first_hash=0):
    """Two such profiles share most functions. Some differ in hash, counters or value sites."""
    lines = [header] * bool(header)
    for number in chance.sample(range(60), 50):
        shape = random.Random(number if chance.random() < 0.9 else chance.random())
        top = chance.choice([0, 1, 9, 1000, 10**7])
        counters = [chance.randint(0, top) for _ in range(shape.randint(1, 5))]
        function_hash = first_hash + number + (chance.random() < 0.1)
        kinds = sorted(shape.sample(range(3), shape.randint(0, 3)))
        lines += [f"f{number}", function_hash, len(counters), *counters]
        lines += [len(kinds)] * bool(kinds)
        for kind in kinds:
            lines += [kind, sites := shape.randint(1, 3)]
            for _ in range(sites):
                values = chance.sample([1, 8, 513, 10**5] if kind == 1 else CALLEES, top % 4)
                lines += [len(values), *(f"{each}:{chance.randint(0, top)}" for each in values)]
    return "".join(f"{line}\n" for line in lines)


def sample_text(chance, has_contexts=False):
    """No two functions have the same total, since LLVM leaves their order to a hash table."""
    lines = []
    for number in chance.sample(range(40), 34):
        name = f"[main:{number % 3} @ f{number}]" if has_contexts else f"f{number}"
        lines.append(f"{name}:{10**5 + 7 * number}:{chance.choice([0, 5])}")
        top = chance.choice([0, 3, 1000, 10**5])
        for depth in range(1, chance.randint(2, 4)):
            if depth > 1:
                lines.append(f"{' ' * (depth - 1)}{chance.randint(0, 2)}: g{top % 3}:{top}")
            for place in chance.sample(["1", "1.2", "2", "7"], chance.randint(0, 4)):
                lines.append(f"{' ' * depth}{place}: {chance.randint(0, top)}")
    return "".join(f"{line}\n" for line in lines)


def traces_text(chance, functions, traces):
    """Runs of a few kinds, each of which calls its own choice of functions in much one order."""
    names = [f"a.c;f{n}" if n % 7 == 0 else f"f{n}" for n in range(functions)]
    kinds = [chance.sample(names, chance.randint(2, functions)) for _ in range(4)]
    lines = [":ir", ":temporal_prof_traces", traces, traces + 3]
    for _ in range(traces):
        calls = [(n + chance.gauss(0, 5), name) for n, name in enumerate(chance.choice(kinds))]
        kept = [name for _, name in sorted(calls) if chance.random() < 0.9]
        lines += [chance.randint(1, 3), ",".join([*kept, kinds[0][0]])]
    lines += [f"{name}\n1\n1\n1" for name in names]
    return "".join(f"{line}\n" for line in lines)


def write_profiles(folder):
    for source in "profiles", "merge-rules", "profraw/indexed", "profraw/good", "correlation":
        shutil.copytree(TESTDATA / source, folder, dirs_exist_ok=True)
    chance = random.Random(1)
    texts = {
        "traces": traces_text(chance, 300, 12),
        "few-traces": traces_text(chance, 20, 3),
        "values-alone": ":ir\nf\n1\n1\n0\n1\n1\n1\n1\n8:3\n\ng\n1\n1\n4\n",
        "marked": f":ir\nf\n1\n2\n5\n0\n\nhot\n1\n2\n{2**64 - 1}\n0\n\nwarm\n1\n1\n{2**64 - 2}\n"
        "\ncold\n1\n1\n0\n",
    }
    for side in "base", "test":
        texts[f"{side}.ir"] = instr_text(chance)
        texts[f"{side}.fe"] = instr_text(chance, "")
        texts[f"{side}.cs"] = instr_text(chance, ":csir", 1 << 60)
        texts[f"{side}.lines"] = sample_text(chance)
        texts[f"{side}.contexts"] = sample_text(chance, has_contexts=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    shutil.copy(APP, folder)
    (folder / "memory.raw").write_bytes(random_raw(APP, 100))
    for command in (
        "memory.raw --profiled-binary=app -o memory.profdata",
        "traces -o traces.profdata",
        "base.ir -o base.profdata",
        "--sample --extbinary --gen-partial-profile --use-md5 nested.extbinary -o partial",
        "--sample --extbinary --profile-summary-contextless=0 flat.text -o by-context",
    ):
        run(llvm("llvm-profdata"), "merge", *command.split(), cwd=folder)
