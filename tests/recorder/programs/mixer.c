// A library for foreseen.cpp. Each FACTOR gives code of the same size that branches differently.
static __thread volatile unsigned count;

unsigned plugin_mix(unsigned x) {
  for (int i = 0; i < 200000; i++)
    if ((x = x * FACTOR + 1) >> 31)
      count++;
  return x;
}
