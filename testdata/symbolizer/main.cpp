#include "shapes.h"

__attribute__((noinline)) static int step(int value) {
  __atomic_fetch_add(&sink, value, __ATOMIC_RELAXED);
  return blend(value, 4);
}

extern "C" void _start() {
  Square square(sink);
  sink = measure(square, sink) + churn<2>(step(sink));
  sink = twin_one(sink) + twin_two(sink);
  for (;;) {
  }
}
