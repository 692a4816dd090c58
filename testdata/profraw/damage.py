"""Derives damaged/ from good/. Each edit imitates one accident; see README.md."""

import struct
from pathlib import Path

HERE = Path(__file__).parent
# raw version -> (header words, record bytes, index of each header field used here)
LAYOUT = {
    5: (10, 48, {"ids": None, "records": 2, "counters": 4, "names": 6}),
    8: (11, 48, {"ids": 2, "records": 3, "counters": 5, "names": 7}),
    10: (16, 64, {"ids": 2, "records": 3, "counters": 5, "names": 9}),
}


class Raw:
    """Offsets in one 64-bit little-endian profile without bitmaps or padding fields."""

    def __init__(self, data, start=0):
        self.b, self.start = bytearray(data), start
        words, self.record_size, self.index = LAYOUT[self.u64(start + 8) & 0xFFFFFFFF]
        self.records = start + 8 * words + self.field("ids")
        self.counters = self.records + self.record_size * self.field("records")
        self.names = self.counters + 8 * self.field("counters")
        self.values = self.names + (self.field("names") + 7) // 8 * 8

    def u64(self, at):
        return struct.unpack_from("<Q", self.b, at)[0]

    def field(self, name):
        i = self.index[name]
        return 0 if i is None else self.u64(self.start + 8 * i)

    def put(self, at, data):
        self.b[at : at + len(data)] = data
        return self.b

    def set(self, name, value):
        return self.put(self.start + 8 * self.index[name], q(value))


def q(n):
    return struct.pack("<Q", n)


def uleb(n):
    out = bytearray()
    while n > 127:
        out.append(n & 127 | 128)
        n >>= 7
    return bytes(out + bytes([n]))


def good(name):
    return (HERE / "good" / f"{name}.profraw").read_bytes()


def second_of_two(run):
    """Two runs appended to one file; the edit goes into the second."""
    return Raw(run + run, len(run))


def save(name, data, suffix="profraw"):
    (HERE / "damaged" / f"{name}.{suffix}").write_bytes(data)


for version, clang in ((5, 12), (8, 15), (10, 22)):
    if not (HERE / "good" / f"clang{clang}-fe.profraw").exists():
        continue
    fe, tag = good(f"clang{clang}-fe"), f"v{version}"

    r = second_of_two(fe)
    save(f"{tag}-names-huge-unpacked-size", r.put(r.names, uleb(1 << 60) + uleb(30)))
    r = second_of_two(fe)
    save(f"{tag}-names-chunk-past-end", r.put(r.names, uleb(1 << 32) + uleb(0)))
    r = second_of_two(fe)
    save(f"{tag}-names-overwritten", r.put(r.names, fe[: r.field("names")]))
    r = Raw(fe)
    save(f"{tag}-counters-near-max", r.put(r.counters, q(2**64 - 100) * r.field("counters")))

fe, ir, shlib = good("clang22-fe"), good("clang22-ir"), good("clang22-shlib")
r = Raw(ir)
for where, size in {
    "header": 60,
    "records": r.records + 100,
    "counters": r.counters + 20,
    "names": r.names + 10,
    "values": r.values + 30,
}.items():
    save(f"v10-cut-in-{where}", ir[:size])
save("v10-cut-in-second-profile", shlib[:-40])
save("v10-cut-then-complete", fe[:300] + fe)
save("v10-zero-tail", fe[: Raw(fe).counters + 16].ljust(len(fe), b"\0"))
save("all-zero", bytes(len(fe)))
save("v10-trailing-text", fe + b"test 17 passed\n")
save("v10-names-size-past-end", Raw(fe).set("names", 1 << 20))
save("v10-record-count-wraps", Raw(fe).set("records", (1 << 58) + 6))
r = Raw(fe)
save("v10-names-bad-zlib", r.put(r.names + 20, bytes([fe[r.names + 20] ^ 0x10])))
r = Raw(fe)
save("v10-counter-offset-outside", r.put(r.records + 2 * r.record_size + 16, q(1 << 20)))
r = Raw(fe)
save("v10-name-not-listed", r.put(r.records, q(0x1122334455667788)))
r = Raw(fe)  # the third record loses one of its two counters but keeps its hash
save("v10-counter-count-differs", r.put(r.records + 2 * r.record_size + 48, struct.pack("<I", 1)))
r = Raw(ir)
save("v10-value-size-zero", r.put(r.values, bytes(4)))
r = Raw(fe)
save("v10-counters-all-ones", r.put(r.counters, b"\xff" * 8 * r.field("counters")))
save("version-99", Raw(fe).put(8, struct.pack("<I", 99)))

# Not damage: clang22-fe as a big-endian target would have written it.
r = Raw(fe)
fields = [(0, "17Q"), (r.counters, f"{r.field('counters')}Q")]  # header + ID length; counters
fields += [(r.records + i * r.record_size, "6QI4HI") for i in range(r.field("records"))]
for at, shape in fields:
    struct.pack_into(">" + shape, r.b, at, *struct.unpack_from("<" + shape, fe, at))
(HERE / "good" / "swapped-fe.profraw").write_bytes(r.b)

indexed = (HERE / "indexed" / "llvm22-fe.profdata").read_bytes()
save("indexed-cut-in-summary", indexed[:200], "profdata")
save("indexed-cut-in-records", indexed[:700], "profdata")
save("indexed-version-99", indexed[:8] + struct.pack("<I", 99) + indexed[12:], "profdata")
