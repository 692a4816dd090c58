// The little that the helper needs of a C library.
#include "helper.h"

#include <asm/unistd.h>
#include <linux/time.h>

u64 page_size;

void quit(enum failure failure) {
  for (;;)
    SYSTEM(exit_group, failure);
}

void receive(void *to, u64 size) {
  for (long done; size; to = (u8 *)to + done, size -= done)
    if ((done = SYSTEM(read, CHANNEL, to, size)) <= 0)
      quit(DISMISSED);
}

void transmit(const void *from, u64 size) {
  for (long done; size; from = (const u8 *)from + done, size -= done)
    if ((done = SYSTEM(write, CHANNEL, from, size)) <= 0)
      quit(DISMISSED);
}

u64 cpu_nanoseconds(void) {
  struct timespec time;
  SYSTEM(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000ul + time.tv_nsec;
}

typedef u64 __attribute__((aligned(1), may_alias)) loose_word;

void *memcpy(void *to, const void *from, size_t size) {
  u8 *out = to;
  const u8 *in = from;
  for (; size >= 8; size -= 8, out += 8, in += 8)
    *(loose_word *)out = *(const loose_word *)in;
  while (size--)
    *out++ = *in++;
  return to;
}

void *memset(void *to, int byte, size_t size) {
  u8 *out = to;
  for (; size >= 8; size -= 8, out += 8)
    *(loose_word *)out = (u8)byte * 0x0101010101010101ul;
  while (size--)
    *out++ = byte;
  return to;
}

bool same_bytes(const void *a, const void *b, u64 size) {
  const u8 *left = a, *right = b;
  for (; size >= 8; size -= 8, left += 8, right += 8)
    if (*(const loose_word *)left != *(const loose_word *)right)
      return false;
  while (size--)
    if (*left++ != *right++)
      return false;
  return true;
}

u64 mix_words(u64 hash, const void *words, u64 size) {
  for (const loose_word *word = words; size; size -= 8)
    hash = (hash << 7 | hash >> 57) + *word++;
  return hash;
}
