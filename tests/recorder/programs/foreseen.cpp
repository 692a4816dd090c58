// Usage: foreseen NAME [LIBRARY...]. Loops for ever, on branches that depend on the feature named.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/time.h>
#include <thread>

#define NOINLINE __attribute__((noinline))

static char **arguments;
static volatile unsigned sink;
static thread_local unsigned state = 1;

static unsigned next() { return (state = state * 1103515245 + 12345) >> 16; }

NOINLINE static void branch_on(unsigned value) {
  for (int bit = 0; bit < 3; bit++)
    if (value >> bit & 1)
      sink = value;
}

// The vectors live in registers throughout, so a burst must start with the thread's.
static void vectors() {
  typedef unsigned Words __attribute__((vector_size(64)));
  typedef float Floats __attribute__((vector_size(64)));
  Words words = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, next()};
  Floats floats = {};
  for (long double slow = 1;; slow = slow > 1000 ? slow / 999 : slow * 1.7L) {
    words = words * 1664525 + 1013904223;
    floats = floats * 0.5f + __builtin_convertvector(words >> 20, Floats);
    words ^= (Words)(floats > 4000.0f) & 0x5a5a5a5a;
    if ((words[15] ^ words[6]) >> 31)
      sink = 1;
    if (floats[9] > floats[1])
      sink = 2;
  }
}

static void strings() {
  static char text[6000], copy[6000];
  for (;;) {
    size_t size = 1 + next() % (next() % 16 ? 200 : 5000);
    memset(text, 'a' + next() % 26, size);
    text[next() % size] = 'x';
    text[size] = 0;
    memmove(copy + size % 7, text, size + 1);
    branch_on(strlen(copy) + (strchr(text, 'x') - text) + (strcmp(text, copy) > 0));
    branch_on(!strstr(text, "axa") + strspn(text, "abcdef") + (memcmp(text, copy, size) < 0));
    snprintf(copy, 50, "%zu %g", size, size / 7.0);
    branch_on(strtod(strchr(copy, ' '), nullptr));
  }
}

NOINLINE static void descend(unsigned depth) {
  std::string cleaned_up(20 + depth, 'x');
  if (!depth)
    throw std::runtime_error(cleaned_up);
  descend(depth - 1);
}

static void exceptions() {
  for (;;)
    try {
      descend(next() % 3);
    } catch (const std::exception &error) {
      branch_on(error.what()[0] + next());
    }
}

static void thread_data() {
  auto loop = [](unsigned seed) {
    thread_local std::map<unsigned, unsigned> counts;
    for (state = seed;;) {
      branch_on(++counts[next() % 64] + errno++);
      counts.erase(next() % 64);
    }
  };
  std::thread other(loop, 7);
  loop(8);
}

// The handler takes about as long as the code between two signals.
static void signals() {
  signal(SIGVTALRM, [](int) {
    for (int i = 0; i < 100000; i++)
      branch_on(next());
  });
  itimerval timer = {{0, 2000}, {0, 2000}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
  for (;;)
    branch_on(next());
}

// Two builds of one library take turns at one address.
static void libraries() {
  for (int turn = 0;; turn++) {
    void *library = dlopen(arguments[2 + turn % 2], RTLD_NOW);
    sink = ((unsigned (*)(unsigned))dlsym(library, "plugin_mix"))(next());
    dlclose(library);
  }
}

// Rewrites a function's result, as a compiler at run time would.
static void rewritten_code() {
  int access = PROT_READ | PROT_WRITE | PROT_EXEC;
  char *code = (char *)mmap(nullptr, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (;;) {
    unsigned result = next() % 8;
#ifdef __x86_64__
    unsigned words[] = {0xb8 | result << 8, 0xc300}; // mov $result, %eax; ret
#else
    unsigned words[] = {0x52800000 | result << 5, 0xd65f03c0}; // mov w0, #result; ret
#endif
    memcpy(code, words, sizeof words);
    __builtin___clear_cache(code, code + sizeof words);
    for (int calls = next() % 4 ? 5 : 300000; calls--;)
      branch_on(((unsigned (*)())code)());
  }
}

int main(int, char **argv) {
  arguments = argv;
#define ENTRY(name) {#name, name}
  std::map<std::string, void (*)()> loops = {
      ENTRY(vectors), ENTRY(strings),   ENTRY(exceptions),     ENTRY(thread_data),
      ENTRY(signals), ENTRY(libraries), ENTRY(rewritten_code),
  };
  puts("ready");
  fflush(stdout);
  loops.at(argv[1])();
}
