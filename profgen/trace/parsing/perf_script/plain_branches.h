/* Nearly all of a trace is `0xFROM/0xTO/flags` with addresses of one length, and the padded addresses
 * of frames. This reads those with SSE2, and leaves all else, and other processors, to words.pxd. */
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__) && defined(__x86_64__)
#include <emmintrin.h>

static inline __m128i profgen_load(const uint8_t *at) {
  return _mm_loadu_si128((const __m128i *)at);
}

static inline __m128i profgen_between(__m128i bytes, char low, char high) {
  __m128i above = _mm_sub_epi8(bytes, _mm_set1_epi8(low));
  return _mm_cmpeq_epi8(_mm_min_epu8(above, _mm_set1_epi8(high - low)), above);
}

static inline unsigned profgen_blanks(const uint8_t *at) {
  return _mm_movemask_epi8(profgen_between(profgen_load(at), 0, ' '));
}

/* Each pair of digits as a 16-bit number. Clears `valid` for bytes that are no digit. */
static inline __m128i profgen_digit_pairs(__m128i bytes, __m128i *valid) {
  __m128i letters = profgen_between(bytes, 'a', 'f');
  __m128i digits = _mm_add_epi8(_mm_and_si128(bytes, _mm_set1_epi8(0x0f)),
                                _mm_and_si128(letters, _mm_set1_epi8(9)));
  *valid = _mm_and_si128(*valid, _mm_or_si128(letters, profgen_between(bytes, '0', '9')));
  return _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(0x1001)), 8);
}

/* Reads 16 bytes that are spaces and then a hexadecimal number. Returns 0 for any others. */
static inline int profgen_read_padded_address(const uint8_t *at, uint64_t *address) {
  __m128i bytes = profgen_load(at), valid = _mm_set1_epi8(-1);
  __m128i pairs = profgen_digit_pairs(bytes, &valid);
  unsigned spaces = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(' ')));
  *address = __builtin_bswap64(_mm_cvtsi128_si64(_mm_packus_epi16(pairs, pairs)));
  return (spaces | _mm_movemask_epi8(valid)) == 0xffff && !(spaces & ((spaces + 1) | 0x8000));
}

/* Reads up to `room` words from `*text` on, whose addresses have 1 to 16 `digits`, as pairs of
 * numbers. No byte at or past `limit` is read; the last one before it is a newline. */
static inline uint64_t profgen_read_plain_branches(const uint8_t **text, const uint8_t *limit,
                                                   int digits, uint64_t *pairs, uint64_t room) {
  const uint8_t *at = *text;
  const int all = (1 << digits) - 1, excess = 64 - 4 * digits;
  uint64_t count = 0;
  for (; count < room && limit - at >= 88; count++) {
    const uint8_t *source = at + 2, *target = source + digits + 3, *flags = target + digits;
    if (memcmp(at, "0x", 2) || memcmp(target - 3, "/0", 2) || target[-1] != 'x' || *flags != '/')
      break;
    __m128i valid = _mm_set1_epi8(-1);
    __m128i first = profgen_digit_pairs(profgen_load(source), &valid);
    __m128i both = _mm_packus_epi16(first, profgen_digit_pairs(profgen_load(target), &valid));
    uint64_t blanks = profgen_blanks(flags);
    if (!blanks) blanks = profgen_blanks(flags + 16) << 16;
    if (!blanks) blanks = (uint64_t)profgen_blanks(flags + 32) << 32;
    if ((_mm_movemask_epi8(valid) & all) != all || !blanks) break;
    pairs[2 * count] = __builtin_bswap64(_mm_cvtsi128_si64(both)) >> excess;
    pairs[2 * count + 1] = __builtin_bswap64(_mm_cvtsi128_si64(_mm_srli_si128(both, 8))) >> excess;
    const uint8_t *stop = flags + __builtin_ctzll(blanks);
    if (stop[-6] == 'G') break; /* SPEC_WRONG_PATH */
    for (at = stop; *at == ' ';) at++;
  }
  *text = at;
  return count;
}
#else
#define profgen_read_padded_address(at, address) 0
#define profgen_read_plain_branches(text, limit, digits, pairs, room) 0
#endif
