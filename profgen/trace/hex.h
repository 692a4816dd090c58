/* The two loops that read most of a trace's bytes. `end` points at the line's newline.
 * With SSE2 they take 16 bytes at a time, except near the end of the line. */
#include <stdint.h>
#if defined(__SSE2__) && defined(__x86_64__)
#include <emmintrin.h>
#define PROFGEN_SSE2

static inline __m128i profgen_between(__m128i bytes, char low, char high) {
  __m128i above = _mm_sub_epi8(bytes, _mm_set1_epi8(low));
  return _mm_cmpeq_epi8(_mm_min_epu8(above, _mm_set1_epi8(high - low)), above);
}
#endif

/* Reads at most 16 hexadecimal digits, and returns where they end. `guess` is how many there were
 * the last time. */
static inline const uint8_t *profgen_read_hex(const uint8_t *at, const uint8_t *end,
                                              uint64_t *value, int *guess) {
#ifdef PROFGEN_SSE2
  if (end - at >= 16) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i letters = profgen_between(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), 'a', 'f');
    int count = __builtin_ctz(
        ~_mm_movemask_epi8(_mm_or_si128(letters, profgen_between(bytes, '0', '9'))));
    __m128i digits = _mm_add_epi8(_mm_and_si128(bytes, _mm_set1_epi8(0x0f)),
                                  _mm_and_si128(letters, _mm_set1_epi8(9)));
    __m128i pairs = _mm_and_si128(_mm_or_si128(_mm_slli_epi16(digits, 4), _mm_srli_epi16(digits, 8)),
                                  _mm_set1_epi16(0xff));
    uint64_t all = __builtin_bswap64(_mm_cvtsi128_si64(_mm_packus_epi16(pairs, pairs)));
    *value = all >> ((64 - 4 * count) & 63);
    /* A right guess lets the processor start on the next word before this one is counted. The
     * assembly only hides from the compiler that the two numbers are equal. */
    int expected = *guess, hidden = expected;
    __asm__("" : "+r"(hidden));
    if (__builtin_expect(count == expected, 1)) {
      __asm__ volatile("");
      return at + hidden;
    }
    *guess = count;
    return at + count;
  }
#endif
  uint64_t result = 0;
  for (int count = 0; count < 16; count++, at++) {
    unsigned digit = *at - (unsigned)'0', letter = (*at | 0x20) - (unsigned)'a';
    if (digit > 9 && letter > 5) break;
    result = result << 4 | (digit > 9 ? letter + 10 : digit);
  }
  *value = result;
  return at;
}

/* The first blank or control character from `at` on. */
static inline const uint8_t *profgen_word_end(const uint8_t *at, const uint8_t *end) {
#ifdef PROFGEN_SSE2
  for (; end - at >= 16; at += 16) {
    int blanks = _mm_movemask_epi8(profgen_between(_mm_loadu_si128((const __m128i *)at), 0, ' '));
    if (blanks) return at + __builtin_ctz(blanks);
  }
#endif
  while (*at > ' ') at++;
  return at;
}
