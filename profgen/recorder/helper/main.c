// Moves the helper to its home, clears the rest of its address space, and serves requests.
#include "helper.h"

#include <asm/siginfo.h>
#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/auxvec.h>
#include <linux/elf.h>
#include <linux/mman.h>

enum { MOST_CLOCKS = 4, CLOCK_ROOM = 1 << 20 };

// The kernel's clock pages, [vvar], cannot be read from outside. The helper's own take their place.
struct clock {
  u64 from_vdso, size;
  u64 address; // in the program
};

// The first message, and what the kernel said at the start. It is data, so that it moves along.
__attribute__((section(".data"))) static struct {
  struct {
    u64 home;
    struct clock clocks[MOST_CLOCKS];
  } message;
  u64 vdso, page_size;
} setup;

extern const Elf64_Ehdr __ehdr_start;
extern const Elf64_Dyn _DYNAMIC[];
static ALIGNED(16) u8 stack[64 << 10], signal_stack[128 << 10];

static void serve(void) {
  for (struct request request;;) {
    receive(&request, sizeof request);
    if (request.kind == REGIONS)
      receive_regions(request.count);
    else if (request.kind == FIRST_STINT || request.kind == NEXT_STINT)
      run_stint(&request);
    else if (request.kind == COLLECT)
      send_burst();
    else
      quit(BAD_REQUEST);
  }
}

void serve_anew(void) { run_on_stack(stack + sizeof stack, serve); }

static void handle_signal(int signal, siginfo_t *info) { on_fault(signal, (u64)info->si_addr); }

static void catch_faults(void) {
  stack_t alternate = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
  // A handler that ends the burst never returns, so it must not block its signal.
  u64 action[] = {(u64)handle_signal, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTORER,
                  (u64)return_from_signal, 0};
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  u64 none = 0;
  long failed = SYSTEM(sigaltstack, &alternate) | SYSTEM(rt_sigprocmask, SIG_SETMASK, &none, 0, 8);
  for (u64 i = 0; i < COUNT(faults); i++)
    failed |= SYSTEM(rt_sigaction, faults[i], action, 0, 8);
  if (failed)
    quit(CANNOT_CONFINE);
}

static void move_mapping(u64 from, u64 size, u64 to) {
  if (size && (u64)SYSTEM(mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to)
    quit(CANNOT_MOVE);
}

static void unmap_all_but_home(void) {
  u64 home = setup.message.home, end = home + HOME_SIZE;
  if (SYSTEM(munmap, 0, home))
    quit(CANNOT_MOVE);
  // The address space ends at a power of two, or a page below one.
  for (u64 top = 1ul << 48; top > end; top /= 2)
    if (!SYSTEM(munmap, end, top - end) || !SYSTEM(munmap, end, top - page_size - end))
      return;
  quit(CANNOT_MOVE);
}

static void settle(void) {
  page_size = setup.page_size;
  const struct clock *clocks = setup.message.clocks;
  u64 shelter = setup.message.home + HOME_SIZE - MOST_CLOCKS * CLOCK_ROOM;
  for (int i = 0; i < MOST_CLOCKS; i++)
    move_mapping(setup.vdso + clocks[i].from_vdso, clocks[i].size, shelter + i * CLOCK_ROOM);
  unmap_all_but_home();
  for (int i = 0; i < MOST_CLOCKS; i++)
    move_mapping(shelter + i * CLOCK_ROOM, clocks[i].size, clocks[i].address);
  prepare_blocks();
  catch_faults();
  drop_privileges();
  filter_system_calls();
  transmit("", 1); // ready
  serve();
}

static void copy_segment(const Elf64_Phdr *segment, u64 home) {
  u64 start = home + segment->p_vaddr, first_page = start & -setup.page_size;
  u64 size = start + segment->p_memsz - first_page;
  if (SYSTEM(mprotect, first_page, size, PROT_READ | PROT_WRITE))
    quit(CANNOT_MOVE);
  memcpy((void *)start, (const u8 *)&__ehdr_start + segment->p_vaddr, segment->p_filesz);
  if (segment->p_flags & PF_X) {
    publish_code((void *)start, segment->p_filesz);
    if (SYSTEM(mprotect, first_page, size, PROT_READ | PROT_EXEC))
      quit(CANNOT_MOVE);
  }
}

// Makes the addresses in the helper's data right for a copy of it at `image`.
static void relocate(u64 image) {
  const u8 *original = (const u8 *)&__ehdr_start;
  u64 offset = 0, size = 0;
  for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_RELA)
      offset = entry->d_un.d_val;
    else if (entry->d_tag == DT_RELASZ)
      size = entry->d_un.d_val;
  for (const Elf64_Rela *next = (const void *)(original + offset); size; size -= sizeof *next, next++)
    *(u64 *)(image + next->r_offset) = image + next->r_addend;
}

// `words` is the first stack: the argument count, the arguments, the environment, the auxv.
__attribute__((used)) NORETURN void start(const u64 *words) {
  u64 image = (u64)&__ehdr_start;
  relocate(image);
  for (words += words[0] + 2; *words++;) {
  }
  for (; words[0] != AT_NULL; words += 2)
    if (words[0] == AT_PAGESZ)
      setup.page_size = words[1];
    else if (words[0] == AT_SYSINFO_EHDR)
      setup.vdso = words[1];
  receive(&setup.message, sizeof setup.message);

  u64 home = setup.message.home;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  if ((u64)SYSTEM(mmap, home, HOME_SIZE, PROT_NONE, flags, -1) != home)
    quit(CANNOT_MOVE);
  SYSTEM(madvise, home, HOME_SIZE, MADV_NOHUGEPAGE); // clearing one would prolong a pause
  const Elf64_Phdr *segments = (const void *)(image + __ehdr_start.e_phoff);
  for (int i = 0; i < __ehdr_start.e_phnum; i++)
    if (segments[i].p_type == PT_LOAD)
      copy_segment(segments + i, home);
  relocate(home);
  u64 distance = home - image;
  run_on_stack((void *)((u64)stack + sizeof stack + distance), (void *)((u64)settle + distance));
}
