// Finds the parts of an x86-64 instruction.
#pragma once

#include "helper.h"

enum { LONGEST_INSTRUCTION = 15 };
enum encoding { LEGACY, VEX2, VEX3, EVEX };

struct instruction {
  u8 size;
  u8 encoding, map, opcode; // map 0 has the one-byte opcodes, map 1 those after 0F
  u8 segment, repeat, rex;  // these prefixes, or 0
  bool has_operand_size, has_address_size;
  u8 extension_at; // the offset of the REX prefix, or of the byte after a VEX or EVEX escape
  u8 modrm_at;     // 0 if there is none
  u8 modrm;
  u8 third_register; // VEX.vvvv
  bool is_rip_relative;
};

// False for an instruction that is unknown, cut short, or not safe to run in the copy.
bool decode(struct instruction *instruction, const u8 *bytes, u64 size);
