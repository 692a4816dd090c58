// Keeps node's compilers and its collector busy.
console.log("ready");
for (let round = 0; ; round++) {
  const mix = new Function("x", `return x % ${round + 2} ? x * 3 + 1 : x >> 1`);
  const rows = Array.from({ length: 3000 }, (_, i) => ({ key: `k${mix(i)}`, value: mix(round) }));
  rows.sort((a, b) => (a.key < b.key ? -1 : 1));
  JSON.parse(JSON.stringify(rows.filter((row) => /k\d*7$/.test(row.key))));
}
