// The copy of the program's memory: private pages, at the program's own addresses.
//
// The first touch of a page faults, and fetches it. That costs several times as much as reading a
// page that is already open, so pages that burst after burst needs are kept open. Those that are
// writable are read again before a stint. The others, and all code, are only compared with the
// program's afterwards, when the thread is running again.
#include "helper.h"

#include <asm/unistd.h>
#include <linux/mman.h>

enum {
  MOST_REGIONS = 1 << 18,
  MOST_OPEN_BYTES = 4 << 20,
  MOST_KEPT_BYTES = 512 << 10, // of writable pages, which prolong every pause
  MOST_MAPPED_BYTES = 16 << 20,
  CACHED_BYTES = 8 << 20, // what the caches and the TLB of a usual core can hold
  SMALLEST_PAGE = 4096,
  SLOTS = 2 * MOST_MAPPED_BYTES / SMALLEST_PAGE,
  // A page that is needed again within SOON bursts of being closed stays open twice as long.
  SOON = 3,
  LONGEST_STAY = 63,
  CODE_CHUNK = 4096,
  CODE_CHUNKS = 256,
};

static struct region {
  u64 start, end, access;
} regions[MOST_REGIONS];
static u64 region_count;

static struct page {
  u64 address;
  u32 fetched; // the burst that last faulted on it
  u8 stay;     // for how many further bursts it was then to stay open
  u8 access;   // 0 while it is closed
} slots[SLOTS], *open_pages[MOST_OPEN_BYTES / SMALLEST_PAGE];
static u64 open_count, mapped_count;
struct fetches fetches;

// Code as the program had it during this stint.
static struct {
  u64 address;
  u32 stint;
} chunks[CODE_CHUNKS];
static u8 chunk_bytes[CODE_CHUNKS][CODE_CHUNK];

// NULL if the program has nothing there.
static const struct region *region_at(u64 address) {
  static const struct region *latest;
  if (latest && latest < regions + region_count && latest->start <= address && address < latest->end)
    return latest;
  for (u64 low = 0, high = region_count; low < high;) {
    const struct region *middle = regions + (low + high) / 2;
    if (address < middle->start)
      high = middle - regions;
    else if (address >= middle->end)
      low = middle - regions + 1;
    else
      return latest = middle;
  }
  return NULL;
}

static u64 access_at(u64 address) {
  const struct region *region = region_at(address);
  return region ? region->access : 0;
}

bool is_code(u64 address) { return access_at(address) & EXECUTE; }

static bool read_program(void *to, u64 address, u64 size) {
  return (u64)SYSTEM(pread64, PROGRAM_MEMORY, to, size, address) == size;
}

// The page's slot, which is empty if the page was never mapped.
static struct page *slot_of(u64 address) {
  u64 index = (address * 0x9e3779b97f4a7c15 >> 40) % SLOTS;
  while (slots[index].address && slots[index].address != address)
    index = (index + 1) % SLOTS;
  return slots + index;
}

static void close_page(u64 index) {
  SYSTEM(mprotect, open_pages[index]->address, page_size, PROT_NONE);
  open_pages[index]->access = 0;
  open_pages[index] = open_pages[--open_count];
}

void receive_regions(u64 count) {
  if (count > MOST_REGIONS)
    quit(BAD_REQUEST);
  receive(regions, count * sizeof *regions);
  region_count = count;
  for (u64 i = open_count; i--;)
    if (open_pages[i]->access != access_at(open_pages[i]->address))
      close_page(i);
}

void refresh_pages(u64 start, u64 end) {
  for (u64 i = open_count; i--;) {
    u64 address = open_pages[i]->address;
    bool is_stale = open_pages[i]->access & WRITE && address < end && start < address + page_size;
    if (is_stale && !read_program((void *)address, address, page_size))
      close_page(i);
  }
}

bool fetch_page(u64 address) {
  address &= -page_size;
  u64 access = access_at(address);
  struct page *page = slot_of(address);
  if (!address || !(access & READ) || page->access || open_count * page_size >= MOST_OPEN_BYTES)
    return false;
  if (page->address) {
    if (SYSTEM(mprotect, address, page_size, PROT_READ | PROT_WRITE))
      return false;
    bool is_soon = burst_number - page->fetched - page->stay <= SOON;
    page->stay = is_soon ? (2 * page->stay + 1) & LONGEST_STAY : page->stay / 2;
    fetches.warm++;
  } else {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE;
    if ((u64)SYSTEM(mmap, address, page_size, PROT_READ | PROT_WRITE, flags, -1) != address)
      return false;
    *page = (struct page){.address = address, .stay = access & WRITE ? 0 : LONGEST_STAY};
    mapped_count++;
    const struct region *region = region_at(address);
    ++*(region->end - region->start > CACHED_BYTES ? &fetches.cold : &fetches.warm);
  }
  page->fetched = burst_number;
  page->access = access;
  open_pages[open_count++] = page;
  if (!read_program((void *)address, address, page_size)) {
    close_page(open_count - 1);
    return false;
  }
  return access & WRITE || !SYSTEM(mprotect, address, page_size, PROT_READ);
}

bool read_word(u64 address, u64 *word) {
  if (address % 8)
    return false;
  if (!slot_of(address & -page_size)->access && !fetch_page(address))
    return false;
  *word = *(const u64 *)address;
  return true;
}

u64 hash_of_writable_pages(void) {
  u64 hash = 0;
  for (u64 i = 0; i < open_count; i++)
    if (open_pages[i]->access & WRITE)
      hash = mix_words(hash, (const void *)open_pages[i]->address, page_size);
  return hash;
}

u64 read_code(u8 *to, u64 address, u64 size) {
  u64 done = 0;
  while (done < size) {
    u64 offset = (address + done) % CODE_CHUNK, start = address + done - offset;
    u64 index = start / CODE_CHUNK % CODE_CHUNKS;
    if (chunks[index].address != start || chunks[index].stint != stint_number) {
      chunks[index].stint = 0;
      if (!is_code(start) || !read_program(chunk_bytes[index], start, CODE_CHUNK))
        break;
      chunks[index].address = start;
      chunks[index].stint = stint_number;
    }
    u64 part = CODE_CHUNK - offset < size - done ? CODE_CHUNK - offset : size - done;
    memcpy(to + done, chunk_bytes[index] + offset, part);
    done += part;
  }
  return done;
}

bool is_code_unchanged(const u8 *earlier, u64 address, u64 size) {
  u8 now[LONGEST_SOURCE];
  if (read_code(now, address, size) != size || !same_bytes(now, earlier, size))
    return false;
  // The copy itself may have written to code that it then ran.
  for (u64 done = 0, part; done < size; done += part) {
    u64 at = address + done, left_in_page = page_size - at % page_size;
    part = left_in_page < size - done ? left_in_page : size - done;
    if (access_at(at) & WRITE && slot_of(at & -page_size)->access &&
        !same_bytes((const void *)at, earlier + done, part))
      return false;
  }
  return true;
}

bool are_constant_pages_unchanged(void) {
  static u8 now[LARGEST_PAGE];
  bool are_unchanged = true;
  for (u64 i = open_count; i--;) {
    struct page *page = open_pages[i];
    if (page->access & WRITE || page->fetched == burst_number)
      continue;
    if (!read_program(now, page->address, page_size) ||
        !same_bytes(now, (const void *)page->address, page_size)) {
      close_page(i);
      page->stay = 0;
      are_unchanged = false;
    }
  }
  return are_unchanged;
}

static void unmap_pages(void) {
  for (u64 i = 0; i < SLOTS; i++)
    if (slots[i].address)
      SYSTEM(munmap, slots[i].address, page_size);
  memset(slots, 0, sizeof slots);
  open_count = mapped_count = 0;
}

void retire_pages(void) {
  if (mapped_count * page_size > MOST_MAPPED_BYTES - MOST_OPEN_BYTES)
    unmap_pages();
  u64 kept_bytes = 0;
  for (u64 i = 0; i < open_count;) {
    const struct page *page = open_pages[i];
    bool stays = burst_number - page->fetched < page->stay && i * page_size < MOST_OPEN_BYTES / 2;
    if (stays && page->access & WRITE)
      stays = (kept_bytes += page_size) <= MOST_KEPT_BYTES;
    else if (page->access & SHARED) // another process may write to it
      stays = false;
    if (stays)
      i++;
    else
      close_page(i);
  }
}
