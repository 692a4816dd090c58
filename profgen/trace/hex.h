/* The two loops that read most of a trace's bytes. `end` points at the line's newline. */
#include <stdint.h>
#include <string.h>

#define PROFGEN_EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* The top bit of each byte whose value, which must be below 128, is in [low, high]. */
static inline uint64_t profgen_between(uint64_t bytes, unsigned low, unsigned high) {
  return (bytes + PROFGEN_EACH_BYTE(128 - low)) & ~(bytes + PROFGEN_EACH_BYTE(127 - high)) &
         PROFGEN_EACH_BYTE(0x80);
}

/* Up to eight bytes of the line, the first one lowest. Zeros stand in past its end. */
static inline uint64_t profgen_load(const uint8_t *at, const uint8_t *end) {
  uint64_t bytes = 0;
  if (end - at >= 8)
    memcpy(&bytes, at, 8);
  else
    for (int i = 0; at + i < end; i++) bytes |= (uint64_t)at[i] << 8 * i;
  return bytes;
}

/* Reads hexadecimal digits, eight at a time, and returns where they end. */
static inline const uint8_t *profgen_read_hex(const uint8_t *at, const uint8_t *end,
                                              uint64_t *value) {
  uint64_t result = 0;
  for (;;) {
    uint64_t bytes = profgen_load(at, end), low = bytes & PROFGEN_EACH_BYTE(0x7f);
    uint64_t letters = profgen_between(low | PROFGEN_EACH_BYTE(0x20), 'a', 'f');
    uint64_t others = (~(letters | profgen_between(low, '0', '9')) | bytes) & PROFGEN_EACH_BYTE(0x80);
    uint64_t digits = (bytes & PROFGEN_EACH_BYTE(0x0f)) + (letters >> 7) * 9;
    digits = (digits << 4 | digits >> 8) & 0x00ff00ff00ff00ffULL;
    digits = (digits << 8 | digits >> 16) & 0x0000ffff0000ffffULL;
    digits = (digits << 16 | digits >> 32) & 0xffffffffULL;
    if (others) {
      unsigned count = (unsigned)__builtin_ctzll(others) / 8;
      *value = result << 4 * count | digits >> (32 - 4 * count);
      return at + count;
    }
    result = result << 32 | digits;
    at += 8;
  }
}

/* The first blank or control character from `at` on. */
static inline const uint8_t *profgen_word_end(const uint8_t *at, const uint8_t *end) {
  for (;; at += 8) {
    uint64_t bytes = profgen_load(at, end);
    uint64_t blanks = profgen_between(bytes & PROFGEN_EACH_BYTE(0x7f), 0, ' ') & ~bytes;
    if (blanks) return at + __builtin_ctzll(blanks) / 8;
  }
}
