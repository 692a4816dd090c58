// Counts the primes below LIMIT. Usage: app LIMIT
#include <cstdio>
#include <cstdlib>

static bool is_prime(unsigned number) {
  for (unsigned factor = 2; factor * factor <= number; factor++)
    if (number % factor == 0)
      return false;
  return number > 1;
}

int main(int argc, char **argv) {
  unsigned limit = argc > 1 ? std::atoi(argv[1]) : 1000, count = 0;
  for (unsigned number = 0; number < limit; number++)
    count += is_prime(number);
  std::printf("%u\n", count);
}
