#include "shapes.h"

volatile int sink;

Square::Square(int side) : side(side) {}

int Square::area(int scale) const { return blend(side * side, scale) + churn<2>(scale); }

__attribute__((cold, noinline)) void complain(int code) { sink = -code; }

// main.cpp has a static function of the same name.
__attribute__((noinline)) static int step(int value) { return value * 5 + sink; }

int measure(const Shape &shape, int count) {
  int total = 0;
  auto add = [&](int scale) { total += blend(shape.area(scale), count); };
  for (int scale = 0; scale < count; scale++) {
    add(scale);
    if (total == 12345) {
      complain(total);
      total = step(total);
    }
  }
  return step(total);
}

// The same code twice, for the linker to fold.
__attribute__((noinline)) int twin_one(int value) { return value * 7 + sink; }
__attribute__((noinline)) int twin_two(int value) { return value * 7 + sink; }

// For the linker to discard.
int unused(int value) { return blend(value, 9) + sink; }
