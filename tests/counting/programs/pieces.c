// GCC splits, clones and inlines these functions. Tests rely on the line offsets.
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define WORK sink = sink * 3 + 1; sink ^= sink >> 3; sink += sink << 2; sink ^= sink >> 5;
volatile unsigned sink;

static NOINLINE void cloned(int mode, int i) {
  sink += i * mode;
}

__attribute__((cold, noinline)) void complain(void) { sink = 0; }

NOINLINE void with_cold_part(int i) {
  if (i % 100 == 0) {
    complain();
    WORK
  }
  sink++;
}

static void split(int i) {
  if (__builtin_expect(i % 4 != 0, 1))
    return;
  WORK WORK WORK WORK WORK WORK
  sink++;
}

static inline void inner(int i) {
  sink -= i;
}

static inline void outer(int i) {
  inner(i);
}

void often(void) { sink++; }
void seldom(void) { sink--; }
void (*volatile handlers[])(void) = {seldom, often, often, often, often};

NOINLINE void dispatch(int i) {
  handlers[i % 5](); complain();
  for (int j = 0; j < i % 7; j++) sink++;
}

int main(int argc, char **argv) {
  for (int i = 0, end = atoi(argv[1]); i < end; i++) {
    cloned(5, i);
    with_cold_part(i);
    split(i);
    split(i + 1);
    outer(i);
    dispatch(i);
  }
  return 0;
}
