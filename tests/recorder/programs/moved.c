// Moves its code onto anonymous memory, as databases do to get huge pages, and then computes.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) void after_the_move(void) {
  for (int i = 0; i < 1000000; i++)
    if (i % 3)
      sink += i;
}

int main(void) {
  char *start, *end, *code = (char *)after_the_move;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fscanf(maps, "%p-%p%*[^\n]", &start, &end) == 2 && !(start <= code && code < end)) {
  }
  size_t size = end - start;
  char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, start, size);
  __builtin___clear_cache(copy, copy + size);
  if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
    return 1;
  puts("moved");
  fflush(stdout);
  for (clock_t stop = clock() + CLOCKS_PER_SEC; clock() < stop;)
    after_the_move();
}
