// Freestanding, so that the binaries stay small.
extern volatile int sink;

inline int blend(int a, int b) {
  sink = a;
  return a > b ? a - b : b * 3;
}

struct Shape {
  virtual int area(int scale) const = 0;
};

struct Square : Shape {
  explicit Square(int side);
  int area(int scale) const override;
  int side;
};

// Each unit emits a copy, and the linker keeps one.
template <int Rounds> __attribute__((noinline)) int churn(int value) {
  for (int round = 0; round < Rounds + sink; round++)
    value = blend(value, round);
  return value;
}

int measure(const Shape &shape, int count);
int twin_one(int value);
int twin_two(int value);
