// Short and long blocks, calls and branches, all at about the same cost per instruction.
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define MIX x = x * 33 + (x >> 7);

NOINLINE unsigned rare(unsigned x) { MIX MIX MIX MIX MIX MIX MIX MIX MIX MIX MIX MIX return x; }

NOINLINE unsigned common(unsigned x) {
  MIX
  return x;
}

NOINLINE unsigned choose(unsigned i, unsigned x) {
  if (i % 4 == 0)
    x = rare(x);
  else
    x = common(x);
  return x + 1;
}

int main(int argc, char **argv) {
  unsigned x = 1;
  for (unsigned i = 0, end = atoi(argv[1]); i < end; i++)
    x = choose(i, x);
  return x == 1;
}
