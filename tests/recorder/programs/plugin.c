// A library for behaviours.c to load late.
#include <time.h>

void plugin_work(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    for (volatile int i = 0; i < 100000; i++) {
    }
}
