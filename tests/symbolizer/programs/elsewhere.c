// Link-time optimization renames `internal` when it brings it into the other unit's reach.
extern volatile unsigned sink;

__attribute__((noinline)) static void internal(unsigned x) {
  for (unsigned i = 0; i < (x & 7); i++)
    sink = i - x;
}

void elsewhere(unsigned x) { internal(x); }
