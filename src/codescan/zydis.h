/* Zydis itself, for the rewriter. Usable once pc_decoder_load() has succeeded. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

struct pc_decoded {
    uint64_t address;
    const unsigned char *bytes;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool pc_zydis_decode(const unsigned char *bytes, size_t size, uint64_t address,
                     struct pc_decoded *decoded);
/* The request to encode the same instruction, with an absolute address for one relative to rip. */
bool pc_zydis_request(const struct pc_decoded *decoded, ZydisEncoderRequest *request);
/* The length, or 0 if there is no such instruction. `bytes` has room for the longest. */
size_t pc_zydis_encode(ZydisEncoderRequest request, uint64_t address, unsigned char *bytes);
/* Gives rax for al, ah, ax and eax, and likewise for the others. */
ZydisRegister pc_zydis_whole_register(ZydisRegister part);

static inline uint64_t pc_decoded_end(const struct pc_decoded *decoded)
{
    return decoded->address + decoded->info.length;
}

static inline bool pc_changes_rights(const struct pc_decoded *decoded)
{
    ZydisMnemonic mnemonic = decoded->info.mnemonic;

    return mnemonic == ZYDIS_MNEMONIC_WRPKRU || mnemonic == ZYDIS_MNEMONIC_XRSTOR ||
           mnemonic == ZYDIS_MNEMONIC_XRSTOR64;
}

static inline bool pc_is_direct_branch(const struct pc_decoded *decoded)
{
    return decoded->info.raw.imm[0].is_relative;
}

/* Where a direct branch leads, or a memory operand that is relative to rip. */
static inline uint64_t pc_relative_target(const struct pc_decoded *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->info.raw;

    return pc_decoded_end(decoded) +
           (uint64_t)(pc_is_direct_branch(decoded) ? raw->imm[0].value.s : raw->disp.value);
}

static inline bool pc_is_relative(const struct pc_decoded *decoded)
{
    return (decoded->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
}
