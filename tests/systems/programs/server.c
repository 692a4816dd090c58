/* Calls two libraries, one of which calls the other, and back into the program. */
unsigned digest(unsigned), fold(unsigned (*)(unsigned), unsigned);
volatile unsigned answer;

static unsigned visit(unsigned x) {
  if (x % 3)
    answer += x;
  return x * 5 + 1;
}

int main(void) {
  for (unsigned request = 0; request < 6000; request++) {
    if (digest(request) & 1)
      answer ^= fold(visit, request);
  }
  return 0;
}
