/* A line whose instructions have discriminators as GCC 16 packs them. */
#include <stdlib.h>
#define AT(base, multiplicity, copy) \
  asm volatile(".loc 1 8 0 discriminator %c0\nnop" ::"i"(base | multiplicity << 8 | copy << 15))

__attribute__((noinline)) void unrolled(void) {
  AT(1, 4, 2); AT(1, 4, 2); AT(1, 0, 4); AT(2, 3, 0);
  AT(1, 4, 2); /* line 8, which all are placed on */
}

int main(int count, char **arguments) {
  for (int round = atoi(arguments[1]); round > 0; round--) unrolled();
}
