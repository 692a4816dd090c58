// Instruction lengths, from the opcode maps in appendix A of Intel's manual, volume 2.
#ifdef __x86_64__
#include "x86_decoder.h"

// What follows each opcode:
//   .  nothing      b  1 byte     w  2 bytes     d  4 bytes     z  2 or 4, by operand size
//   m  ModRM        B  ModRM, b   Z  ModRM, z    v  2, 4 or 8   o  an address
//   t  ModRM, and an immediate only for `test`   p  it is a prefix
//   x  refused: invalid, privileged, slow (`cpuid`), or it changes state that the helper relies on
static const char ONE_BYTE[] = "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"  // 00
                               "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"  // 20
                               "xxxxxxxxxxxxxxxx" "................"  // 40
                               "xxxmppppzZbBxxxx" "bbbbbbbbbbbbbbbb"  // 60
                               "BZxBmmmmmmmmmmxm" "..........x..x.."  // 80
                               "oooo....bz......" "bbbbbbbbvvvvvvvv"  // A0
                               "BBw.xxBZx.xxxxxx" "mmmmxxx.mmmmmmmm"  // C0
                               "bbbbxxxxddxbxxxx" "pxppx.tt..xx.xmm"; // E0
static const char AFTER_0F[] = "xmxxx.xxxxxxxmxx" "mmmmmmmmmmmmmmmm"  // 00
                               "xxxxxxxxmmmmmmmm" "x.xxxxxxxxxxxxxx"  // 20
                               "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm"  // 40
                               "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"  // 60
                               "dddddddddddddddd" "mmmmmmmmmmmmmmmm"  // 80
                               "xxxmBmxxxxxmBmmm" "mmxmxxmmmxBmmmmm"  // A0
                               "mmBmBBBm........" "mmmmmmmmmmmmmmmm"  // C0
                               "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx"; // E0

static const u8 *read_prefixes(struct instruction *i, const u8 *bytes) {
  const u8 *at = bytes;
  for (; ONE_BYTE[*at] == 'p' && at - bytes < LONGEST_INSTRUCTION; at++)
    if (*at == 0x66)
      i->has_operand_size = true;
    else if (*at == 0x67)
      i->has_address_size = true;
    else if (*at == 0xf2 || *at == 0xf3)
      i->repeat = *at;
    else if (*at == 0x64 || *at == 0x65) // FS and GS; other segments mean nothing
      i->segment = *at;
  if (*at >> 4 == 4) {
    i->extension_at = at - bytes;
    i->rex = *at++;
  }
  return at;
}

// Gives the letter for what follows the opcode, and moves past that.
static char read_vector_opcode(struct instruction *i, const u8 **cursor) {
  const u8 *at = *cursor;
  i->encoding = at[0] == 0xc5 ? VEX2 : at[0] == 0xc4 ? VEX3 : EVEX;
  i->map = i->encoding == VEX2 ? 1 : at[1] & (i->encoding == VEX3 ? 31 : 15);
  i->third_register = ~at[i->encoding == VEX2 ? 1 : 2] >> 3 & 15;
  i->opcode = at[1 + i->encoding];
  *cursor = at + 2 + i->encoding;
  if (i->rex || (i->encoding == EVEX && !(at[2] & 4))) // APX uses that bit, and the map's highest
    return 'x';
  if (i->map == 1)
    return i->opcode == 0x77 ? '.' : AFTER_0F[i->opcode] == 'B' ? 'B' : 'm';
  if (i->map == 2 || (i->encoding == EVEX && (i->map == 5 || i->map == 6)))
    return 'm';
  return i->map == 3 ? 'B' : 'x';
}

static char read_legacy_opcode(struct instruction *i, const u8 **cursor) {
  const u8 *at = *cursor;
  if (at[0] == 0x0f)
    i->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
  at += i->map > 1 ? 2 : i->map;
  i->opcode = *at;
  *cursor = at + 1;
  return i->map == 0 ? ONE_BYTE[*at] : i->map == 1 ? AFTER_0F[*at] : i->map == 2 ? 'm' : 'B';
}

static const u8 *read_operand(struct instruction *i, const u8 *at) {
  i->modrm = *at++;
  int mode = i->modrm >> 6, base = i->modrm & 7;
  if (mode == 3)
    return at;
  i->is_rip_relative = mode == 0 && base == 5;
  if (base == 4)
    base = *at++ & 7;
  return at + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

// Some opcodes stand for a group of instructions, told apart by ModRM.
static bool is_refused_member(const struct instruction *i) {
  int member = i->modrm >> 3 & 7;
  if (i->encoding != LEGACY)
    return false;
  switch (i->map << 8 | i->opcode) {
  case 0x8f: // XOP
  case 0xc6: // xabort
  case 0xc7: // xbegin
    return member != 0;
  case 0xff: // far calls and jumps
    return member == 3 || member == 5 || member == 7;
  case 0x101: // all but xgetbv and rdtscp
    return i->modrm != 0xd0 && i->modrm != 0xf9;
  case 0x1ae: // shadow stacks, and timed waits
    return i->modrm >= 0xe0 && (i->repeat || i->has_operand_size);
  }
  return false;
}

bool decode(struct instruction *i, const u8 *source, u64 size) {
  u8 bytes[2 * LONGEST_INSTRUCTION + 2] = {0};
  memcpy(bytes, source, size < 16 ? size : 16);
  *i = (struct instruction){0};
  const u8 *at = read_prefixes(i, bytes);
  bool is_vector = *at == 0xc4 || *at == 0xc5 || *at == 0x62;
  if (is_vector)
    i->extension_at = at + 1 - bytes;
  char form = is_vector ? read_vector_opcode(i, &at) : read_legacy_opcode(i, &at);
  if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
    i->modrm_at = at - bytes;
    at = read_operand(i, at);
  }
  if (form == 't')
    form = i->modrm >> 3 & 6 ? 'm' : i->opcode & 1 ? 'Z' : 'B';

  bool is_wide = i->rex & 8;
  int sized = i->has_operand_size && !is_wide ? 2 : 4;
  switch (form) {
  case 'b': case 'B': at += 1; break;
  case 'w': at += 2; break;
  case 'd': at += 4; break;
  case 'z': case 'Z': at += sized; break;
  case 'v': at += is_wide ? 8 : sized; break;
  case 'o': at += i->has_address_size ? 4 : 8; break;
  case 'x': case 'p': return false;
  }
  i->size = at - bytes;
  return i->size <= size && i->size <= LONGEST_INSTRUCTION && !is_refused_member(i) &&
         !(i->is_rip_relative && i->has_address_size);
}
#endif
