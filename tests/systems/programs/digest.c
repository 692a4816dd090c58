volatile unsigned rounds;

static inline unsigned stir(unsigned x) {
  if (x & 4)
    rounds++;
  return (x ^ x >> 3) * 2654435761u;
}

unsigned digest(unsigned x) {
  for (unsigned i = x & 7; i; i--)
    x = stir(x);
  return x;
}
