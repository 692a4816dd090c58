// The look-ahead helper: runs a stopped thread's next instructions on a copy of its memory.
//
// One helper serves one address space. It translates the program's code block by block, and runs
// each block on the processor with the thread's registers. The copy uses the program's own
// addresses, so the helper keeps all of itself in one place that the program does not use, its
// home. It has no C library and no thread-local data, and it leaves the vector registers to the
// copy. profgen/recorder/lookahead.py is the other end of its messages.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NORETURN __attribute__((noreturn))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))

enum { CHANNEL = 0, PROGRAM_MEMORY = 1 }; // file descriptors: profgen's socket, and /proc/PID/mem
enum { HOME_SIZE = 64 << 20, LARGEST_PAGE = 64 << 10 };

// ---- system.c

extern u64 page_size;

long system_call(long number, long a, long b, long c, long d, long e, long f);
#define PADDED_CALL(number, a, b, c, d, e, f, ...) \
  system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSTEM(name, ...) PADDED_CALL(__NR_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

// The exit status says what failed.
enum failure { DISMISSED, CANNOT_MOVE, CANNOT_CONFINE, BAD_REQUEST, DAMAGED };
NORETURN void quit(enum failure failure);
void receive(void *to, u64 size);
void transmit(const void *from, u64 size);
u64 cpu_nanoseconds(void);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
bool same_bytes(const void *a, const void *b, u64 size);
u64 mix_words(u64 hash, const void *words, u64 size);

// ---- sandbox.c

void drop_privileges(void);
void filter_system_calls(void);

// ---- pages.c: the copy of the program's memory

enum access { READ = 1, WRITE = 2, EXECUTE = 4, SHARED = 8 };

// The pages that this burst has fetched. A cold one is unlikely to be in the processor's caches: no
// recent burst has used it, and its region is larger than they are.
extern struct fetches {
  u64 cold, warm;
} fetches;

void receive_regions(u64 count);
bool is_code(u64 address);
// Reads the open writable pages between these addresses again.
void refresh_pages(u64 start, u64 end);
// Copies the page at this address. False if the program would fault here too, or the copy is full.
bool fetch_page(u64 address);
bool read_word(u64 address, u64 *word);
u64 hash_of_writable_pages(void);
// Gives the number of bytes read, which is less than `size` where the code ends.
u64 read_code(u8 *to, u64 address, u64 size);
bool is_code_unchanged(const u8 *earlier, u64 address, u64 size);
bool are_constant_pages_unchanged(void);
// Closes the pages that the next burst is unlikely to need.
void retire_pages(void);

// ---- blocks.c: translations

// How a block ends.
enum flow {
  ONWARD,
  REPEAT, // with an instruction that may take long, such as `rep movs`
  CONDITIONAL,
  JUMP,
  CALL,
  RETURN,
  SYSTEM_CALL, // a block of its own. From here on, the copy stops
  WAIT,        // a hint that the thread waits for another
  UNSUPPORTED,
};

enum { LONGEST_SOURCE = 256, LONGEST_TRANSLATION = 16 * LONGEST_SOURCE };

struct block {
  u64 start;
  u64 target;              // of a direct branch
  u64 end;                 // the address after its last instruction
  u8 *code;                // the translation, which the original bytes follow
  struct block *latest[2]; // the successor last seen, if the branch was not taken and if it was
  u32 same_bucket;         // the number of the next block with this hash
  u32 burst, stint;        // the latest that used it
  uint16_t code_size, source_size;
  uint16_t instructions;
  u8 last_size; // of the last instruction
  u8 flow;
  bool is_indirect;
};

// NULL if there is no code at the address, or no room.
struct block *find_block(u64 address, bool *is_new);
void note_use(struct block *block);
// Whether the program still has the code that the burst ran. If not, all blocks are forgotten.
bool were_blocks_current(void);
void prepare_blocks(void);
// Touches the memory for the next translations, so that its page faults do not prolong a pause.
void reserve_blocks(void);

// ---- burst.c

enum ending { AT_WINDOW, AT_SYSTEM_CALL, AT_WAIT, AT_UNSUPPORTED, AT_FAULT, AT_LIMIT, STALE };

// A burst is one stint, or several with system calls between them, which the real thread makes.
enum kind { REGIONS, FIRST_STINT, NEXT_STINT, COLLECT };

struct request {
  u64 kind;
  u64 count; // of regions; or of instructions to look ahead
  u64 nanoseconds, warm_up_nanoseconds;
  u64 wants_stack;
  u64 changed_start, changed_end; // the memory that may have changed since the last stint
  u64 sizes[4];                   // of the register sets that follow
};

extern u32 burst_number, stint_number;

NORETURN void run_stint(const struct request *request);
void on_fault(int signal, u64 address);
void send_burst(void);

// ---- main.c

// Abandons the current stack, and serves the next requests.
NORETURN void serve_anew(void);

// ---- x86_64.c and aarch64.c

// The copy's general registers and flags, while no block runs.
enum { MOST_REGISTERS = 34 };
extern u64 registers[MOST_REGISTERS];
extern const int STACK_POINTER, FRAME_POINTER, CALL_NUMBER;

// Reads the register sets and loads them. Gives the thread's address, or 0 if it cannot be run.
u64 receive_thread(const struct request *request);
// Fills in the block from the `size` bytes at its start, and writes its code.
void translate(struct block *block, const u8 *source, u64 size);
// True if the block's branch was taken.
bool run_code(const u8 *code);
// Does what the code has left undone of a taken branch, and gives its target.
u64 complete_branch(const struct block *block);
u64 hash_of_vectors(void);
// Without the signature that a return address may have.
u64 plain_address(u64 address);
void publish_code(const void *start, u64 size);
NORETURN void run_on_stack(void *top, void (*function)(void));
void return_from_signal(void);
