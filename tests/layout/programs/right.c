// left.c has another static function named step.
static volatile int sink;

__attribute__((noinline)) static void step(int i) {
  if (__builtin_expect(i < 0, 1))
    sink -= i;
  if (__builtin_expect(i % 8 != 0, 0))
    sink ^= i;
}

void right(int rounds) {
  for (int i = 0; i < rounds; i++)
    step(i);
}
