// Usage: app [ROUNDS [SEED]]. Prints a checksum.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "scene.h"

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 150;
  Random random = {argc > 2 ? strtoull(argv[2], nullptr, 10) : 1};
  uint64_t checksum = 0;
  for (int round = 0; round < rounds; round++) {
    Scene scene = make_scene(random, 1000);
    for (int step = 0; step < 250; step++) {
      checksum = checksum * 31 + run_query(scene, random);
      checksum += count_overlaps(scene, random);
      shake(scene, random);
    }
  }
  printf("%016" PRIx64 "\n", checksum);
}
