/* A kernel module in all but its headers: code in several sections, and calls that leave it. */
#define SECTION(name) __attribute__((section(name), noinline))
void printk(unsigned);
volatile unsigned state;

static inline unsigned scramble(unsigned x) {
  if (x & 1)
    printk(x);
  return x * 3 + state;
}

SECTION(".init.text") int NAME(start)(void) { return scramble(state) + scramble(7); }

SECTION(".text.unlikely") unsigned NAME(recover)(unsigned x) {
  while (state)
    x = scramble(x);
  return x;
}

unsigned NAME(handle)(unsigned x) {
  for (unsigned i = 0; i < x; i++)
    state = scramble(i);
  return NAME(recover)(x) + 1;
}

SECTION(".exit.text") void NAME(stop)(void) { state = scramble(state) + 2; }
