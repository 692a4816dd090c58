// Runs and translates AArch64 code. Encodings are from chapter C4 of the Arm architecture manual.
//
// While a block runs, every register is the copy's. Code that needs one for a moment takes x16 and
// parks its value in tpidr_el0, which is set again before each block.
#ifdef __aarch64__
#include "helper.h"

#include <asm/ptrace.h>

enum { SCRATCH = 16, LINK = 30, ZERO = 31, SP = 31, FLAGS = 32, THREAD_POINTER = 33 };

const int STACK_POINTER = SP, FRAME_POINTER = 29, CALL_NUMBER = 8;
ALIGNED(16) u64 registers[MOST_REGISTERS];
__attribute__((used)) u64 helper_stack, next_code;

void leave_taken(void), leave_onward(void);
void load_neon(const void *vectors, u64 status, u64 control), store_neon(void *vectors);
void load_sve(const void *registers), store_sve(void *registers);
u64 sve_vector_size(void);
long enter_kernel(long number, long a, long b, long c, long d, long e, long f);

#define FUNCTION(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define ADDRESS(reg, name) "adrp " #reg ", " #name "; add " #reg ", " #reg ", :lo12:" #name "\n"
#define PAIR(op, a, b) #op " x" #a ", x" #b ", [x16, 8*" #a "]\n"
#define EACH_BUT_SCRATCH(op) \
  PAIR(op, 0, 1) PAIR(op, 2, 3) PAIR(op, 4, 5) PAIR(op, 6, 7) PAIR(op, 8, 9) PAIR(op, 10, 11) \
  PAIR(op, 12, 13) PAIR(op, 14, 15) PAIR(op, 17, 18) PAIR(op, 19, 20) PAIR(op, 21, 22) \
  PAIR(op, 23, 24) PAIR(op, 25, 26) PAIR(op, 27, 28) PAIR(op, 29, 30)
#define CALLEE_SAVED(op) \
  #op " x19, x20, [sp]; " #op " x21, x22, [sp, 16]; " #op " x23, x24, [sp, 32]\n" \
  #op " x25, x26, [sp, 48]; " #op " x27, x28, [sp, 64]; " #op " x29, x30, [sp, 80]\n"
#define LEAVE(result) \
  "msr tpidr_el0, x16\n" ADDRESS(x16, registers) EACH_BUT_SCRATCH(stp) \
  "mrs x1, tpidr_el0; str x1, [x16, 8*16]\n" \
  "mov x1, sp; mrs x2, nzcv; stp x1, x2, [x16, 8*31]\n" \
  ADDRESS(x1, helper_stack) "ldr x1, [x1]; mov sp, x1\n" \
  CALLEE_SAVED(ldp) "add sp, sp, 96; mov x0, " #result "; ret\n"
#define UP_TO_15 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define FOR_16(code) UP_TO_15 "\n" code "\n.endr\n"
#define FOR_32(code) UP_TO_15 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" code "\n.endr\n"

__asm__(".text\n.arch_extension fp\n.arch_extension simd\n.arch_extension sve\n.balign 4\n"
        FUNCTION(_start) "mov x0, sp; bl start\n"
        FUNCTION(run_on_stack) "mov sp, x0; blr x1\n"
        FUNCTION(return_from_signal) "mov x8, 139; svc 0\n"
        FUNCTION(enter_kernel)
        "mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; mov x4, x5; mov x5, x6\n"
        "svc 0; ret\n"
        FUNCTION(run_code)
        "sub sp, sp, 96\n" CALLEE_SAVED(stp)
        ADDRESS(x1, helper_stack) "mov x2, sp; str x2, [x1]\n"
        ADDRESS(x1, next_code) "str x0, [x1]\n"
        ADDRESS(x16, registers)
        "ldp x1, x2, [x16, 8*31]; mov sp, x1; msr nzcv, x2\n"
        "ldr x1, [x16, 8*33]; msr tpidr_el0, x1\n"
        EACH_BUT_SCRATCH(ldp)
        ADDRESS(x16, next_code) "ldr x16, [x16]; br x16\n" // each block starts by loading x16
        FUNCTION(leave_taken) LEAVE(1)
        FUNCTION(leave_onward) LEAVE(0)
        FUNCTION(load_neon) FOR_32("ldr q\\n, [x0, 16*\\n]") "msr fpsr, x1; msr fpcr, x2; ret\n"
        FUNCTION(store_neon) FOR_32("str q\\n, [x0, 16*\\n]") "ret\n"
        FUNCTION(load_sve) FOR_32("ldr z\\n, [x0, \\n, mul vl]")
        "addvl x0, x0, 16; addvl x0, x0, 16; ldr p0, [x0, 16, mul vl]; wrffr p0.b\n"
        FOR_16("ldr p\\n, [x0, \\n, mul vl]") "ret\n"
        FUNCTION(store_sve) FOR_32("str z\\n, [x0, \\n, mul vl]")
        "addvl x0, x0, 16; addvl x0, x0, 16\n" FOR_16("str p\\n, [x0, \\n, mul vl]")
        "rdffr p0.b; str p0, [x0, 16, mul vl]; ret\n"
        FUNCTION(sve_vector_size) "rdvl x0, 1; ret\n"
        FUNCTION(plain_address) "mov x1, x30; mov x30, x0; hint 7; mov x0, x30; ret x1\n"); // xpaclri

// As AArch64.REGISTER_SETS has them.
static ALIGNED(16) struct {
  struct user_pt_regs general;
  struct {
    u64 vectors[2 * 32];
    u32 status, control, reserved[2];
  } neon;
  u64 thread_pointer, reserved;
  struct user_sve_header sve;
  u8 sve_registers[8752];
} sets;
static bool has_sve;

// A system call clears what SVE adds to the NEON registers, and these are the copy's.
long system_call(long number, long a, long b, long c, long d, long e, long f) {
  static ALIGNED(16) u8 saved[sizeof sets.sve_registers];
  if (has_sve)
    store_sve(saved);
  long result = enter_kernel(number, a, b, c, d, e, f);
  if (has_sve)
    load_sve(saved);
  return result;
}

u64 receive_thread(const struct request *request) {
  receive(&sets, sizeof sets);
  if (request->kind == NEXT_STINT) // the kernel hides x7 from a tracer at the end of a call
    sets.general.regs[7] = registers[7];
  memcpy(registers, sets.general.regs, sizeof sets.general.regs);
  registers[SP] = sets.general.sp;
  registers[FLAGS] = sets.general.pstate & 0xf0000000;
  registers[THREAD_POINTER] = sets.thread_pointer;
  load_neon(sets.neon.vectors, sets.neon.status, sets.neon.control);
  has_sve = request->sizes[3];
  if (has_sve && sets.sve.vl != sve_vector_size())
    return 0;
  if (has_sve && (sets.sve.flags & SVE_PT_REGS_MASK) == SVE_PT_REGS_SVE)
    load_sve(sets.sve_registers);
  return sets.general.pc;
}

u64 complete_branch(const struct block *block) {
  u32 word;
  memcpy(&word, block->code + block->code_size + block->source_size - 4, 4);
  // A signature is dropped instead of checked: the helper has other keys.
  u32 reg = (word >> 5 & 31) == ZERO ? LINK : word >> 5 & 31; // retaa and retab name none
  u64 target = block->is_indirect ? plain_address(registers[reg]) : block->target;
  if (block->flow == CALL)
    registers[LINK] = block->end;
  return target;
}

u64 hash_of_vectors(void) {
  static ALIGNED(16) u8 vectors[32 * 16];
  store_neon(vectors);
  return mix_words(0, vectors, sizeof vectors);
}

void publish_code(const void *start, u64 size) {
  enum { SMALLEST_LINE = 16 };
  u64 first = (u64)start & -SMALLEST_LINE, end = (u64)start + size;
  for (u64 line = first; line < end; line += SMALLEST_LINE)
    __asm__ volatile("dc cvau, %0" : : "r"(line) : "memory");
  __asm__ volatile("dsb ish" : : : "memory");
  for (u64 line = first; line < end; line += SMALLEST_LINE)
    __asm__ volatile("ic ivau, %0" : : "r"(line) : "memory");
  __asm__ volatile("dsb ish; isb" : : : "memory");
}

static const u32 PARK = 0xd51bd040 | SCRATCH, UNPARK = 0xd53bd040 | SCRATCH; // msr, mrs tpidr_el0
static const u32 MOVE_ZERO = 0xd2800000, MOVE_KEEP = 0xf2800000, STRIP_LINK = 0xd50320ff;
static const u32 STRIP_CODE = 0xdac143e0, STRIP_DATA = 0xdac147e0; // xpaci, xpacd

static u32 *out; // where the translation goes on

static void emit(u32 word) { *out++ = word; }

static void emit_jump(void (*place)(void)) {
  emit(0x14000000 | (((u64)place - (u64)out) >> 2 & 0x3ffffff));
}

static void emit_constant(u32 reg, u64 value) {
  for (u32 part = 0; part < 4; part++)
    emit((part ? MOVE_KEEP : MOVE_ZERO) | part << 21 | (value >> 16 * part & 0xffff) << 5 | reg);
}

static u32 page_distance(u64 pages) { return (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5; }

static void emit_scratch_load(void) {
  u64 place = (u64)(registers + SCRATCH);
  emit(0x90000000 | page_distance((place >> 12) - ((u64)out >> 12)) | SCRATCH); // adrp
  emit(0xf9400000 | (place & 0xfff) / 8 << 10 | SCRATCH << 5 | SCRATCH);        // ldr
}

static long signed_field(u32 word, int position, int width) {
  return (long)((u64)word << (64 - position - width)) >> (64 - width);
}

static enum flow emit_branch(struct block *block, u32 word, u64 address) {
  if ((word & 0x7c000000) == 0x14000000) { // b, bl
    block->target = address + 4 * signed_field(word, 0, 26);
    emit_jump(leave_taken);
    return word >> 31 ? CALL : JUMP;
  }
  if ((word & 0xfe000000) == 0xd6000000) { // br, blr, ret, and their forms with signatures
    int kind = word >> 21 & 7;
    if (kind > 2)
      return UNSUPPORTED;
    block->is_indirect = true;
    emit_jump(leave_taken);
    return kind == 0 ? JUMP : kind == 1 ? CALL : RETURN;
  }
  bool tests_bit = (word & 0x7e000000) == 0x36000000; // tbz, tbnz
  if (!tests_bit && (word & 0x7e000000) != 0x34000000 && word >> 24 != 0x54) // cbz, cbnz; b.cond
    return (word & 0xffe0001f) == 0xd4000001 ? SYSTEM_CALL : UNSUPPORTED;
  int width = tests_bit ? 14 : 19;
  block->target = address + 4 * signed_field(word, 5, width);
  emit((word & ~(((1u << width) - 1) << 5)) | 2 << 5); // the same test, to skip the next jump
  emit_jump(leave_onward);
  emit_jump(leave_taken);
  return CONDITIONAL;
}

static enum flow emit_hint(u32 number) {
  if (number >= 1 && number <= 3) // yield, wfe, wfi
    return WAIT;
  if (number == 7 || (number >= 28 && number <= 31)) // xpaclri; autiaz, autiasp, autibz, autibsp
    emit(STRIP_LINK);
  else if (number == 12 || number == 14) // autia1716, autib1716
    emit(0x9240be31);                    // and x17, x17, #0xffffffffffff
  return ONWARD; // the others sign a pointer, or have no effect on a result
}

static enum flow emit_system(u32 word) {
  if ((word & 0xfffff01f) == 0xd503201f)
    return emit_hint(word >> 5 & 127);
  bool is_barrier = (word & 0xfffff01f) == 0xd503301f, is_read = word >> 20 == 0xd53;
  u32 operation = word & ~31u;
  bool sets_flags = operation == 0xd51b4200 || (word & 0xffffff9f) == 0xd500401f;
  bool sets_floating_point = operation == 0xd51b4400 || operation == 0xd51b4420;
  bool zeroes_line = operation == 0xd50b7420; // dc zva
  if (!(is_barrier || is_read || sets_flags || sets_floating_point || zeroes_line))
    return UNSUPPORTED;
  emit(word);
  return ONWARD;
}

// Only the copy uses its pages, so an exclusive load is a plain one, and its store succeeds.
static void emit_exclusive(u32 word) {
  bool is_load = word >> 22 & 1, is_pair = word >> 21 & 1;
  if (is_pair) // ldp, stp
    emit(0x29000000 | (word >> 30 & 1) << 31 | is_load << 22 | (word & 0x7fff));
  else // ldr, str
    emit(0x39000000 | (word & 0xc0000000) | is_load << 22 | (word & 0x3ff));
  if (!is_load)
    emit(MOVE_ZERO | (word >> 16 & 31));
}

// False if the block must end, to set tpidr_el0 again.
static bool emit_literal_load(u32 word, u64 address) {
  static const u32 general[] = {0xb9400000, 0xf9400000, 0xb9800000}; // ldr w, ldr x, ldrsw
  static const u32 vector[] = {0xbd400000, 0xfd400000, 0x3dc00000};  // ldr s, ldr d, ldr q
  u32 kind = word >> 30, reg = word & 31;
  bool is_vector = word >> 26 & 1;
  if (kind == 3 || (reg == ZERO && !is_vector)) // a prefetch
    return true;
  u32 base = is_vector ? SCRATCH : reg;
  if (is_vector)
    emit(PARK);
  emit_constant(base, address + 4 * signed_field(word, 5, 19));
  emit((is_vector ? vector : general)[kind] | base << 5 | reg);
  if (is_vector)
    emit(UNPARK);
  return !is_vector;
}

// `is_last` is set if the block must end after this instruction.
static enum flow emit_instruction(struct block *block, u32 word, u64 address, bool *is_last) {
  if (word >> 22 == 0x354)
    return emit_system(word);
  if ((word & 0x1c000000) == 0x14000000)
    return emit_branch(block, word, address);
  if ((word & 0x1f000000) == 0x10000000) { // adr, adrp
    long distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);
    emit_constant(word & 31, word >> 31 ? (address & -4096) + distance * 4096 : address + distance);
  } else if ((word & 0x3b000000) == 0x18000000) {
    *is_last = !emit_literal_load(word, address);
  } else if ((word & 0x3fa00000) == 0x08000000 || (word & 0xbfa00000) == 0x88200000) {
    emit_exclusive(word);
  } else if ((word & 0xffffc000) == 0xdac10000) { // pacia, autia and their kin
    if (word >> 12 & 1)
      emit((word >> 11 & 1 ? STRIP_DATA : STRIP_CODE) | (word & 31));
  } else if ((word & 0xffe0fc00) == 0x9ac03000 || (word & 0xff200400) == 0xf8200400) {
    return UNSUPPORTED; // pacga, ldraa: they need the program's keys
  } else {
    emit(word);
    if ((word & 0x3b200c00) == 0x19000400) // cpy and set, which stand for memcpy and memset
      return REPEAT;
  }
  return ONWARD;
}

void translate(struct block *block, const u8 *source, u64 size) {
  out = (u32 *)block->code;
  emit_scratch_load();
  u64 offset = 0;
  for (bool is_last = false; block->flow == ONWARD && !is_last && offset + 4 <= size; offset += 4) {
    u32 word;
    memcpy(&word, source + offset, 4);
    enum flow flow = emit_instruction(block, word, block->start + offset, &is_last);
    if (flow == SYSTEM_CALL && offset)
      break;
    block->flow = flow;
  }
  if (!offset || block->start % 4)
    block->flow = UNSUPPORTED;
  if (block->flow <= REPEAT)
    emit_jump(leave_onward);
  block->end = block->start + offset;
  block->last_size = 4;
  block->instructions = offset / 4;
  block->source_size = offset;
  block->code_size = (u8 *)out - block->code;
}
#endif
