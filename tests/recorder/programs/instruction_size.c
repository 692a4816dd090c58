// The helper's x86 decoder, as a library.
#include <string.h>

#include "x86_decoder.c"
#pragma GCC visibility pop

int instruction_size(const u8 *bytes, int size) {
  struct instruction instruction;
  return decode(&instruction, bytes, size) ? instruction.size : 0;
}
