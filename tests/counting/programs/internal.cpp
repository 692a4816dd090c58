// GCC's DWARF has no linkage name for these two functions, and calls both `run`.
volatile int sink;

namespace {
struct First {
  __attribute__((noipa)) static void run() { sink++; }
};
struct Second {
  __attribute__((noipa)) static void run() { sink--; }
};
} // namespace

int main() {
  for (int i = 0; i < 30; i++) {
    First::run();
    if (i % 3 == 0)
      Second::run();
  }
}
