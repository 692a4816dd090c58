// right.c has another static function named step.
static volatile int sink;

__attribute__((noinline)) static void step(int i) {
  if (__builtin_expect(i % 16 != 0, 0))
    sink = i;
  else
    sink += 2;
}

void right(int rounds);

// With an argument, only this file's step runs.
int main(int count, char **arguments) {
  for (int i = 0; i < 5000; i++)
    step(i);
  right(count > 1 ? 0 : 5000);
}
