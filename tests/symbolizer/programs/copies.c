// Functions that LLVM's passes copy, rename or take apart, given the right flags.
volatile unsigned sink;

__attribute__((noinline)) void note(unsigned x) { sink = x; }
__attribute__((noinline, cold)) void complain(unsigned x) { sink = x; }

static unsigned twice(unsigned x) { return 2 * x; }
static unsigned thrice(unsigned x) { return 3 * x; }

// Specialized for each `step`.
__attribute__((noinline)) static void apply(unsigned (*step)(unsigned), unsigned x) {
  for (unsigned i = 0; i < (x & 7); i++)
    sink = step(i); // hot
}

// Partial inlining moves all but the first test out.
unsigned guard(unsigned x) {
  if (x & 1)
    return 0;
  for (unsigned i = 0; i < (x & 7); i++)
    note(i); // hot
#define FOUR(n) note(n), note(n + 1), note(n + 2), note(n + 3)
  FOUR(x), FOUR(2 * x), FOUR(3 * x), FOUR(5 * x), FOUR(7 * x);
  return 1;
}

// Hot-cold splitting moves the complaints out.
void check(unsigned x) {
  if (x & 1) {
    complain(x);
    complain(x * x); // hot
    complain(x + 1), complain(x + 2), complain(x + 3), complain(x + 4);
  }
  sink = x;
}

// The other unit has a namesake.
__attribute__((noinline)) static void internal(unsigned x) {
  for (unsigned i = 0; i < (x & 7); i++)
    sink = i + x; // hot
}

void elsewhere(unsigned x);
void (*volatile indirect)(unsigned) = check;

int main(void) {
  unsigned sum = 0;
  for (unsigned x = 0; x < 3000; x++) {
    apply(twice, x), apply(thrice, x);
    sum += guard(x);
    indirect(x), internal(x), elsewhere(x);
  }
  return sum == 0;
}
