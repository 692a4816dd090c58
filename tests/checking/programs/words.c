/* Scores made-up words. The tests put other text in the place of the comments in capitals. */
#include <stdio.h>
#define NOINLINE __attribute__((noinline))

/* ABOVE */
unsigned tally(unsigned score);

static unsigned mix(unsigned state) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^ state << 5;
}

unsigned weigh(unsigned letter) {
  if (letter % 5 == 0)
    return letter / 5;
  return letter * 3 + 1;
}

static NOINLINE unsigned score(unsigned state, int length) {
  unsigned sum = 0, vowels = 0;
  /* TOP */
  for (int at = 0; at < length; at++) {
    state = mix(state);
    unsigned letter = state % 26;

    if (letter == 0 || letter == 4 || letter == 8) {
      vowels++;
      sum += tally(vowels);
    }
    /* MIDDLE */

    if (letter > 20)
      sum ^= mix(sum + letter);
    else
      sum += weigh(letter);

    while (sum > 100000)
      sum /= 7;
  }
  return sum + vowels;
}

int main(void) {
  unsigned total = 0;
  for (unsigned word = 1; word < 4000; word++)
    total += score(word * 2654435761u, 20 + word % 9);
  printf("%u\n", total);
  return 0;
}
