// One burst: runs the copy from block to block, and notes the branches that it takes.
#include "helper.h"

#include <asm/signal.h>

enum {
  MOST_BRANCHES = 1 << 13,
  MOST_CALLS = 1024,  // that a burst makes without returning
  MOST_CALLERS = 127, // from before the burst; as in perf
  LONGEST_SPIN = 64,  // in branches
  // The clock is read once in so many instructions. A translation takes as long as NEW_BLOCK do.
  BETWEEN_CLOCKS = 4096,
  NEW_BLOCK = 128,
  COLD_BLOCKS = 32, // a burst that translates so many is in code that is new to the helper
  EXTRA_FOR_STACK = 200, // instructions or branches past the window, to end where a frame is whole
};

u32 burst_number, stint_number;
static bool is_running;
static u64 deadline;
static u64 first_runs; // of blocks, counted anew in each stint and added up

// The reply to a stint. The rest says which system call comes next, if that is the ending.
static struct {
  u64 ending, instructions, return_address, stack_pointer, number;
} stint;

// The reply to COLLECT, which the frames follow.
static struct {
  u64 ending, instructions, branch_count, frame_count;
  struct fetches fetches;
  u64 first_runs;
  struct {
    u64 source, target;
  } branches[MOST_BRANCHES];
} result;
static u64 frames[MOST_CALLS + MOST_CALLERS];

// The call stack is exact for calls that the burst has seen. Frame pointers give the rest.
static struct {
  bool is_wanted;
  bool is_frame_whole; // the outermost function has been seen to call, so it has set its frame up
  u64 outermost_frame, depth;
  struct {
    u64 return_address, stack_pointer;
  } calls[MOST_CALLS];
} stack;

// An earlier state of the copy. If it comes again, the copy waits for something that cannot happen.
static struct {
  u64 address, branch_count, registers[MOST_REGISTERS];
  enum { UNSUSPECTED, SUSPECTED, CLEARED } verdict;
  u64 hash; // of all other state, once suspected
} spin;

// Where time runs out in new code, the copy runs on after the thread has been let go, so that later
// bursts find that code translated. Its memory is then no longer of one moment, so nothing counts.
static struct {
  bool has_begun;
  u64 nanoseconds, new_blocks;
  u64 instructions, branch_count; // of the burst itself
} warm_up;

static void walk_stack(void) {
  for (u64 i = stack.depth; i--;)
    frames[result.frame_count++] = stack.calls[i].return_address;
  u64 frame = stack.outermost_frame, outer, address;
  for (int i = 0; i < MOST_CALLERS; i++, frame = outer) {
    if (!read_word(frame, &outer) || !read_word(frame + 8, &address) ||
        !is_code(plain_address(address)))
      break;
    frames[result.frame_count++] = plain_address(address);
    if (outer <= frame)
      break;
  }
}

static void release_thread(enum ending ending) {
  result.ending = stint.ending = ending;
  stint.instructions = result.instructions;
  result.fetches = fetches;
  result.first_runs = first_runs;
  result.frame_count = 0;
  if (stack.is_wanted && result.branch_count)
    walk_stack();
  transmit(&stint, sizeof stint);
}

static NORETURN void end_stint(enum ending ending) {
  is_running = false;
  if (warm_up.has_begun) {
    result.instructions = warm_up.instructions;
    result.branch_count = warm_up.branch_count;
    send_burst();
  } else {
    release_thread(ending);
  }
  serve_anew();
}

static void check_clock(void) {
  if (cpu_nanoseconds() <= deadline)
    return;
  if (warm_up.has_begun || !warm_up.nanoseconds || warm_up.new_blocks < COLD_BLOCKS)
    end_stint(AT_LIMIT);
  release_thread(AT_LIMIT);
  // The helper is on the thread's CPU. It sleeps until profgen has moved it, and asks for the burst.
  struct request request;
  receive(&request, sizeof request);
  if (request.kind != COLLECT)
    quit(BAD_REQUEST);
  warm_up.has_begun = true;
  warm_up.instructions = result.instructions;
  warm_up.branch_count = result.branch_count;
  deadline += warm_up.nanoseconds;
}

void on_fault(int signal, u64 address) {
  if (!is_running)
    quit(DAMAGED);
  check_clock();
  if (signal != SIGSEGV || !fetch_page(address))
    end_stint(AT_FAULT);
}

// False where calls and returns no longer pair up, as at `longjmp` or a `throw`. Contexts are
// worked out backwards from the last stack, so all before such a branch would be wrong.
static bool track_stack(const struct block *block, u64 target) {
  u64 pointer = registers[STACK_POINTER], frame = registers[FRAME_POINTER];
  if (block->flow == CALL && stack.depth == MOST_CALLS)
    return false;
  if (!stack.depth) {
    bool proves_frame = block->flow == CALL || block->flow == RETURN;
    stack.is_frame_whole &= pointer <= stack.outermost_frame;
    if (proves_frame || !stack.is_frame_whole)
      stack.outermost_frame = frame;
    stack.is_frame_whole |= proves_frame;
  } else if (block->flow == RETURN) {
    if (target != stack.calls[stack.depth - 1].return_address)
      return false;
    stack.depth--;
  } else if (pointer > stack.calls[stack.depth - 1].stack_pointer) {
    return false;
  }
  if (block->flow == CALL) {
    stack.calls[stack.depth].return_address = block->end;
    stack.calls[stack.depth++].stack_pointer = pointer;
  }
  return true;
}

static bool is_spinning(u64 address) {
  if (address == spin.address && spin.verdict != CLEARED &&
      same_bytes(registers, spin.registers, sizeof registers)) {
    u64 hash = hash_of_writable_pages() ^ hash_of_vectors();
    if (spin.verdict == SUSPECTED && hash == spin.hash)
      return true;
    spin.verdict = spin.verdict == SUSPECTED ? CLEARED : SUSPECTED;
    spin.hash = hash;
    spin.branch_count = result.branch_count;
  } else if (result.branch_count - spin.branch_count >= LONGEST_SPIN && spin.verdict != CLEARED) {
    spin.address = address;
    spin.branch_count = result.branch_count;
    spin.verdict = UNSUSPECTED;
    memcpy(spin.registers, registers, sizeof registers);
  }
  return false;
}

// A burst has every range that starts within `window` instructions, unless that is too many.
static enum ending follow(u64 address, u64 window) {
  bool is_new = false;
  struct block *block = find_block(address, &is_new);
  if (!block)
    return AT_FAULT;
  note_use(block);
  // Time spent in one long instruction says nothing about how often the code after it runs.
  if (block->flow == REPEAT && block->instructions == 1 && !result.instructions)
    return AT_UNSUPPORTED;

  for (long until_clock = BETWEEN_CLOCKS;;) {
    if (block->flow >= SYSTEM_CALL) {
      stint.return_address = block->end;
      stint.stack_pointer = registers[STACK_POINTER];
      stint.number = registers[CALL_NUMBER];
      return AT_SYSTEM_CALL + (block->flow - SYSTEM_CALL);
    }
    bool is_taken = run_code(block->code);
    address = is_taken ? complete_branch(block) : block->end;
    result.instructions += block->instructions;
    until_clock -= block->flow == REPEAT ? NEW_BLOCK * 4 : block->instructions;

    struct block *next = block->latest[is_taken];
    if (!next || next->start != address) {
      is_new = false;
      if (!(next = block->latest[is_taken] = find_block(address, &is_new)))
        return AT_FAULT;
      until_clock -= is_new * NEW_BLOCK;
      warm_up.new_blocks += is_new;
    }
    if (next->stint != stint_number) {
      note_use(next);
      first_runs++;
    }

    if (is_taken) {
      if (stack.is_wanted && !track_stack(block, address))
        return AT_UNSUPPORTED;
      result.branches[result.branch_count].source = block->end - block->last_size;
      result.branches[result.branch_count++].target = address;
      // Readers drop a call stack that ends in a function's first or last instructions.
      bool is_mid_function = block->flow == CONDITIONAL && next->flow != RETURN;
      u64 extra = stack.is_wanted && !is_mid_function ? EXTRA_FOR_STACK : 0;
      if (result.instructions > window + extra ||
          result.branch_count >= MOST_BRANCHES - EXTRA_FOR_STACK + extra)
        return AT_WINDOW;
      if (is_spinning(address))
        return AT_WAIT;
    }
    if (until_clock < 0) {
      check_clock();
      until_clock = BETWEEN_CLOCKS;
    }
    block = next;
  }
}

static void begin_burst(const struct request *request) {
  burst_number++;
  result.instructions = result.branch_count = first_runs = 0;
  fetches = (struct fetches){0};
  stack.is_wanted = request->wants_stack;
  stack.is_frame_whole = false;
  stack.depth = 0;
}

void run_stint(const struct request *request) {
  deadline = cpu_nanoseconds() + request->nanoseconds;
  if (request->kind == FIRST_STINT)
    begin_burst(request);
  stint_number++;
  warm_up = (typeof(warm_up)){.nanoseconds = request->warm_up_nanoseconds};
  spin.address = 0;
  spin.branch_count = result.branch_count;
  spin.verdict = UNSUSPECTED;

  u64 address = receive_thread(request);
  if (!address)
    end_stint(AT_UNSUPPORTED);
  refresh_pages(request->changed_start, request->changed_end);
  is_running = true;
  end_stint(follow(address, request->count));
}

void send_burst(void) {
  bool was_code_current = were_blocks_current(), was_data_current = are_constant_pages_unchanged();
  if (!was_code_current || !was_data_current) {
    result.ending = STALE;
    result.branch_count = result.frame_count = 0;
  }
  retire_pages();
  reserve_blocks();
  transmit(&result, (u8 *)(result.branches + result.branch_count) - (u8 *)&result);
  transmit(frames, result.frame_count * sizeof *frames);
}
