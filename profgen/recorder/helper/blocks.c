// The translated blocks, by address. Each keeps the bytes that it was made from, since `dlclose`
// and compilers at run time put other code at the same address.
#include "helper.h"

#include <asm/unistd.h>
#include <linux/mman.h>

enum { BUCKET_BITS = 15, MOST_BLOCKS = 1 << 18, CACHE_SIZE = 24 << 20, RESERVE = 128 << 10 };

static ALIGNED(LARGEST_PAGE) u8 cache[CACHE_SIZE];
static struct block blocks[MOST_BLOCKS]; // number 0 stands for none
static u32 buckets[1 << BUCKET_BITS], used[MOST_BLOCKS];
static u64 block_count, cache_size, used_count;

void prepare_blocks(void) {
  if (SYSTEM(mprotect, cache, sizeof cache, PROT_READ | PROT_WRITE | PROT_EXEC))
    quit(CANNOT_MOVE);
  memset(buckets, 0, sizeof buckets);
  reserve_blocks();
}

void reserve_blocks(void) {
  for (u64 ahead = 0; ahead < RESERVE; ahead += page_size) {
    if (cache_size + ahead < sizeof cache)
      ((volatile u8 *)cache)[cache_size + ahead] = 0;
    u64 number = block_count + 1 + ahead / sizeof *blocks;
    if (number < MOST_BLOCKS)
      ((volatile struct block *)blocks)[number].start = 0;
  }
}

static bool is_full(void) {
  return block_count + 1 == MOST_BLOCKS ||
         cache_size + LONGEST_TRANSLATION + LONGEST_SOURCE > CACHE_SIZE;
}

struct block *find_block(u64 address, bool *is_new) {
  u32 *bucket = buckets + (address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS));
  for (u32 number = *bucket; number; number = blocks[number].same_bucket)
    if (blocks[number].start == address)
      return blocks + number;

  u8 source[LONGEST_SOURCE];
  u64 size = read_code(source, address, sizeof source);
  if (!size || is_full())
    return NULL;
  struct block *block = blocks + ++block_count;
  *block = (struct block){.start = address, .code = cache + cache_size, .same_bucket = *bucket};
  translate(block, source, size);
  publish_code(block->code, block->code_size);
  memcpy(block->code + block->code_size, source, block->source_size);
  cache_size += (block->code_size + block->source_size + 15) & -16;
  *bucket = block_count;
  *is_new = true;
  return block;
}

void note_use(struct block *block) {
  if (block->burst != burst_number)
    used[used_count++] = block - blocks;
  block->burst = burst_number;
  block->stint = stint_number;
}

bool were_blocks_current(void) {
  bool are_current = true;
  for (u64 i = 0; i < used_count && are_current; i++) {
    const struct block *block = blocks + used[i];
    are_current = is_code_unchanged(block->code + block->code_size, block->start, block->source_size);
  }
  used_count = 0;
  if (!are_current || is_full()) {
    memset(buckets, 0, sizeof buckets);
    block_count = cache_size = 0;
  }
  return are_current;
}
