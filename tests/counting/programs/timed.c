// Tests place made-up timer samples on these lines, and rely on the line offsets.
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))
#define WORK sink = sink * 3 + 1; sink ^= sink >> 3;
volatile unsigned sink;

NOINLINE void note(void) { sink++; }

NOINLINE void diamond(int i) {
  if (i % 4) {
    WORK
    note();
  } else {
    WORK WORK WORK WORK WORK WORK
  }
  sink++;
}

NOINLINE void light(void) {
  note(); sink++;
}

NOINLINE void heavy(void) {
  note(); WORK WORK WORK WORK WORK WORK WORK WORK
}

NOINLINE void finish(void) {
  note(); WORK
}

NOINLINE void forward(void) {
  sink++;
  finish();
}

void (*volatile handlers[])(void) = {heavy, light, light, light, forward};

NOINLINE void dispatch(int i) {
  handlers[i % 5]();
  sink++;
}

int main(int argc, char **argv) {
  for (int i = 0, end = atoi(argv[1]); i < end; i++) {
    diamond(i);
    dispatch(i);
  }
}
