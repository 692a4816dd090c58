unsigned digest(unsigned);

unsigned fold(unsigned (*visit)(unsigned), unsigned x) {
  unsigned total = 0;
  for (unsigned i = 0; i < (x & 3) + 2; i++)
    total += i & 1 ? visit(x + i) : digest(total);
  return total;
}
