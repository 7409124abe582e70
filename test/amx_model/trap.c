// Runs the model for each tile instruction that this CPU refuses. So the kernels are checked as
// they ship, down to the encoding of their instructions, which all have this form:
//
//     C4   R X B 00010   0 vvvv 0 pp   opcode   mod reg rm   [scale index base]   [displacement]
//
// R, X, B and vvvv are inverted. pp stands for a prefix: none, 66, F3 or F2.
#define _GNU_SOURCE

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#include "tiles.h"

enum { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { CONFIGURE = 0x49, MOVE = 0x4B, DOT_BF16 = 0x5C, DOT_BYTES = 0x5E };

typedef struct {
  int opcode, prefix, reg, rm, vvvv;
  bool has_address;
  uintptr_t address;  // without the index
  size_t index;       // times its scale: the stride of a load or a store
  size_t length;
} instruction;

static uintptr_t value_of(const greg_t* registers, int number) {
  static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                               REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                               REG_R12, REG_R13, REG_R14, REG_R15};
  return (uintptr_t)registers[places[number]];
}

// Kiln's addresses always have a base register.
static instruction decode(const uint8_t* code, const greg_t* registers) {
  const int mod = code[4] >> 6, high_index = code[1] & 0x40 ? 0 : 8,
            high_base = code[1] & 0x20 ? 0 : 8;
  instruction found = {code[3],  code[2] & 3, code[4] >> 3 & 7, code[4] & 7, ~code[2] >> 3 & 15,
                       mod != 3, .length = 5};
  if (!found.has_address) return found;
  int base = found.rm;
  if (base == 4) {
    const int sib = code[found.length++], index = high_index + (sib >> 3 & 7);
    if (index != 4) found.index = value_of(registers, index) << (sib >> 6);
    base = sib & 7;
  }
  int32_t displacement = mod == 1 ? (code[found.length] ^ 0x80) - 0x80 : 0;
  if (mod == 2) memcpy(&displacement, code + found.length, sizeof displacement);
  found.length += mod == 2 ? sizeof displacement : (size_t)mod;
  found.address = value_of(registers, high_base + base) + (uintptr_t)(intptr_t)displacement;
  return found;
}

// False if it is no tile instruction.
static bool execute(instruction i) {
  char* address = (char*)i.address;  // NOLINT(performance-no-int-to-ptr)
  if (i.opcode == CONFIGURE && i.has_address && i.prefix == NO_PREFIX) {
    model_load_config(address + i.index);
  } else if (i.opcode == CONFIGURE && i.has_address && i.prefix == PREFIX_66) {
    model_store_config(address + i.index);
  } else if (i.opcode == CONFIGURE && i.prefix == NO_PREFIX) {
    model_release();
  } else if (i.opcode == CONFIGURE && i.prefix == PREFIX_F2) {
    model_zero(i.reg);
  } else if (i.opcode == MOVE && i.prefix == PREFIX_F2) {
    model_load(i.reg, address, i.index);
  } else if (i.opcode == MOVE && i.prefix == PREFIX_F3) {
    model_store(i.reg, address, i.index);
  } else if (i.opcode == DOT_BF16 && i.prefix == PREFIX_F3) {
    model_dot_bf16(i.reg, i.rm, i.vvvv);
  } else if (i.opcode == DOT_BYTES) {
    model_dot_bytes(i.reg, i.rm, i.vvvv, i.prefix == PREFIX_F3 || i.prefix == PREFIX_F2,
                    i.prefix == PREFIX_66 || i.prefix == PREFIX_F2);
  } else {
    return false;
  }
  return true;
}

// A signal takes longer than an instruction, so those that follow at once are run too.
static void on_illegal_instruction(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uint8_t* code = info->si_addr;
  while (code[0] == 0xC4 && (code[1] & 0x1F) == 2) {
    const instruction found = decode(code, registers);
    if (!execute(found)) break;
    code += found.length;
  }
  if (code == info->si_addr) (void)signal(number, SIG_DFL);  // it runs again, and ends the process
  registers[REG_RIP] = (greg_t)code;
}

__attribute__((constructor)) static void set_trap(void) {
  const struct sigaction action = {.sa_sigaction = on_illegal_instruction,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER};
  (void)sigaction(SIGILL, &action, NULL);
}
