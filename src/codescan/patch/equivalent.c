/* Finds other encodings of an instruction, and other instructions that do its work. */
#include "codescan/patch/equivalent.h"

#include "base/macros.h"
#include "codescan/opcodes.h"
#include "codescan/safe_sequences.h"

#include <string.h>

/* In ModRM, this mod says that both operands are registers. */
#define MOD_REGISTERS 3
/* An instruction is first tried as it is, and then after a NOP. */
#define PLAIN_ATTEMPTS 2

/* How a constant is stored. `not` or `bswap` restores it, and neither changes the flags. */
enum constant_form {
    AS_IT_IS,
    INVERTED,
    SWAPPED,
};

/*
 * With `rebases`, a spare register gets the address less `displacement`, and the instruction adds
 * that again. The displacements are arbitrary: they only have to change the address's low bytes.
 */
struct variant {
    bool rebases;
    int32_t displacement;
    enum constant_form form;
};

static const struct variant variants[] = {
    {false, 0, INVERTED},      {false, 0, SWAPPED},        {true, 0, AS_IT_IS},
    {true, 0x10101, AS_IT_IS}, {true, -0x20302, AS_IT_IS}, {true, 0x10101, INVERTED},
    {true, -0x20302, SWAPPED},
};

static bool is_conditional_jump(const ZydisDecodedInstruction *info)
{
    return (info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
            (info->opcode & 0xf0) == PC_OPCODE_SHORT_JUMP_IF) ||
           (info->opcode_map == ZYDIS_OPCODE_MAP_0F && (info->opcode & 0xf0) == PC_OPCODE_JUMP_IF);
}

bool pc_can_move(const struct pc_decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;

    if (pc_is_direct_branch(decoded))
        return info->mnemonic == ZYDIS_MNEMONIC_JMP || is_conditional_jump(info);
    return info->meta.category != ZYDIS_CATEGORY_CALL &&
           info->meta.category != ZYDIS_CATEGORY_SYSCALL &&
           info->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
           info->mnemonic != ZYDIS_MNEMONIC_ENDBR64 && info->mnemonic != ZYDIS_MNEMONIC_UD2;
}

static ZydisEncoderOperand *memory_operand(ZydisEncoderRequest *request)
{
    for (size_t i = 0; i < request->operand_count; i++)
        if (request->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return &request->operands[i];
    return NULL;
}

/* Arithmetic and moves between two registers have an opcode for each direction. */
static bool swap_direction(const struct pc_decoded *decoded, unsigned char *bytes)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZydisDecodedInstructionRaw *raw = &info->raw;
    const unsigned char direction_bit = 0x02, rex_r_and_b = 0x05;
    bool is_arithmetic = (info->opcode & 0xc4) == 0; /* ADD, OR, ADC, SBB, AND, SUB, XOR, CMP */
    bool is_move = (info->opcode & 0xfc) == 0x88;

    if (info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        info->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || raw->modrm.mod != MOD_REGISTERS ||
        !(is_arithmetic || is_move))
        return false;
    memcpy(bytes, decoded->bytes, info->length);
    bytes[raw->modrm.offset - 1] ^= direction_bit;
    bytes[raw->modrm.offset] = MOD_REGISTERS << 6 | raw->modrm.rm << 3 | raw->modrm.reg;
    if ((info->attributes & ZYDIS_ATTRIB_HAS_REX) && raw->rex.R != raw->rex.B)
        bytes[raw->rex.offset] ^= rex_r_and_b;
    return true;
}

static bool is_general(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_R15;
}

static bool swap_base_and_index(const struct pc_decoded *decoded, unsigned char *bytes)
{
    ZydisEncoderRequest request;

    if (!pc_zydis_request(decoded, &request))
        return false;
    ZydisEncoderOperand *memory = memory_operand(&request);
    if (memory == NULL || memory->mem.scale != 1 || !is_general(memory->mem.base) ||
        !is_general(memory->mem.index) || decoded->info.meta.category == ZYDIS_CATEGORY_MPX ||
        decoded->info.meta.category == ZYDIS_CATEGORY_AMX_TILE)
        return false;
    ZydisRegister base = memory->mem.base;
    memory->mem.base = memory->mem.index;
    memory->mem.index = base;
    return pc_zydis_encode(request, decoded->address, bytes) == decoded->info.length;
}

bool pc_encode_otherwise(const struct pc_decoded *decoded, unsigned char *bytes)
{
    return swap_direction(decoded, bytes) || swap_base_and_index(decoded, bytes);
}

static bool uses(const struct pc_decoded *decoded, ZydisRegister whole, bool in_addresses)
{
    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            pc_zydis_whole_register(operand->reg.value) == whole)
            return true;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && in_addresses &&
            (pc_zydis_whole_register(operand->mem.base) == whole ||
             pc_zydis_whole_register(operand->mem.index) == whole))
            return true;
    }
    return false;
}

/* Saves a register that the instruction does not use. A branch fails: it would skip the restore. */
static ZydisRegister take_spare_register(struct pc_trampoline *trampoline,
                                         const struct pc_decoded *decoded)
{
    static const ZydisRegister choices[] = {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RCX,
                                            ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RSI,
                                            ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBX};

    if (uses(decoded, ZYDIS_REGISTER_RSP, false) ||
        decoded->info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
        trampoline->failed = true;
    for (size_t i = 0; i < PC_COUNT(choices); i++) {
        bool is_taken = trampoline->state.saved_count > 0 && trampoline->saved[0] == choices[i];
        if (!is_taken && !uses(decoded, choices[i], true)) {
            pc_emit_save_register(trampoline, choices[i]);
            return choices[i];
        }
    }
    trampoline->failed = true;
    return ZYDIS_REGISTER_RAX;
}

static ZydisEncoderOperand register_operand(ZydisRegister whole, unsigned width)
{
    return (ZydisEncoderOperand){
        .type = ZYDIS_OPERAND_TYPE_REGISTER,
        .reg.value = width == 64 ? whole : whole - ZYDIS_REGISTER_RAX + ZYDIS_REGISTER_EAX,
    };
}

static void emit_two_operands(struct pc_trampoline *trampoline, ZydisMnemonic mnemonic,
                              ZydisEncoderOperand to, ZydisEncoderOperand from)
{
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
        .operand_count = 2,
        .operands = {to, from},
    };

    pc_emit_request(trampoline, &request);
}

static void emit_constant(struct pc_trampoline *trampoline, ZydisRegister whole, uint64_t value,
                          enum constant_form form)
{
    unsigned number = whole - ZYDIS_REGISTER_RAX, low = number & 7;
    unsigned char rex = PC_PREFIX_REX_W | number >> 3,
                  move[10] = {rex, PC_OPCODE_MOVE_CONSTANT + low};
    uint64_t stored = form == SWAPPED ? __builtin_bswap64(value) : ~value;

    memcpy(move + 2, &stored, sizeof stored);
    pc_emit_bytes(trampoline, move, sizeof move);
    if (form == SWAPPED)
        PC_EMIT(trampoline, rex, 0x0f, 0xc8 + low); /* bswap */
    else
        PC_EMIT(trampoline, rex, 0xf7, 0xd0 + low); /* not */
}

/* Saving registers has moved the stack pointer, so an operand on the stack is further from it. */
static void adjust_stack_operand(const struct pc_trampoline *trampoline,
                                 ZydisEncoderOperand *memory)
{
    if (memory != NULL && pc_zydis_whole_register(memory->mem.base) == ZYDIS_REGISTER_RSP)
        memory->mem.displacement += trampoline->state.depth;
}

/* Computes the address in `scratch`, which gives the instruction another ModRM, SIB and offset. */
static void rebase(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                   ZydisEncoderOperand *memory, ZydisRegister scratch, struct variant variant)
{
    unsigned width = decoded->info.address_width;
    ZydisEncoderOperand address = *memory, base = register_operand(scratch, width);

    /* These do not add the index to the base. */
    if (decoded->info.meta.category == ZYDIS_CATEGORY_MPX ||
        decoded->info.meta.category == ZYDIS_CATEGORY_AMX_TILE)
        trampoline->failed = true;
    /* A vector of indexes has to stay in the instruction. */
    ZydisEncoderOperand *without_index = is_general(memory->mem.index) ? memory : &address;
    without_index->mem.index = ZYDIS_REGISTER_NONE;
    without_index->mem.scale = 0;

    address.mem.size = width / 8;
    address.mem.displacement =
        (int64_t)((uint64_t)address.mem.displacement - (uint64_t)variant.displacement);
    if (address.mem.base == ZYDIS_REGISTER_NONE && address.mem.index == ZYDIS_REGISTER_NONE)
        emit_constant(trampoline, scratch, (uint64_t)address.mem.displacement, INVERTED);
    else
        emit_two_operands(trampoline, ZYDIS_MNEMONIC_LEA, base, address);
    memory->mem.base = base.reg.value;
    memory->mem.displacement = variant.displacement;
}

/* A constant that goes to a register or onto the stack needs no spare register. */
static bool emit_plain_constant(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                                enum constant_form form)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    const ZydisDecodedOperand *to = &decoded->operands[0];
    uint64_t value = info->raw.imm[0].value.u;

    if (info->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        unsigned char push[5] = {PC_OPCODE_PUSH_CONSTANT};
        uint32_t inverted = ~(uint32_t)value;

        memcpy(push + 1, &inverted, sizeof inverted);
        pc_emit_bytes(trampoline, push, sizeof push);
        trampoline->state.origin = pc_decoded_end(decoded);
        PC_EMIT(trampoline, PC_PREFIX_REX_W, 0xf7, 0x14, 0x24); /* notq (%rsp) */
        return true;
    }
    if (info->mnemonic != ZYDIS_MNEMONIC_MOV || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        uses(decoded, ZYDIS_REGISTER_RSP, false))
        return false;
    emit_constant(trampoline, pc_zydis_whole_register(to->reg.value),
                  info->operand_width == 64 ? value : (uint32_t)value, form);
    return true;
}

/* Every instruction with a wide immediate, but for AMD's XOP ones, also takes a register there. */
static void emit_with_register(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                               ZydisEncoderRequest *request, ZydisRegister scratch,
                               enum constant_form form)
{
    ZydisEncoderOperand constant = register_operand(scratch, decoded->info.operand_width);
    ZydisEncoderOperand result = request->operands[0];

    emit_constant(trampoline, scratch, decoded->info.raw.imm[0].value.u, form);
    if (request->mnemonic != ZYDIS_MNEMONIC_IMUL) {
        request->operands[request->operand_count - 1] = constant;
        pc_emit_request(trampoline, request);
        return;
    }
    request->operands[0] = constant;
    request->operand_count = 2;
    pc_emit_request(trampoline, request);
    emit_two_operands(trampoline, ZYDIS_MNEMONIC_MOV, result, constant);
}

static void emit_variant(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                         struct variant variant)
{
    const ZydisDecodedInstruction *info = &decoded->info;
    bool changes_constant = variant.form != AS_IT_IS;
    ZydisEncoderRequest request;

    if (!pc_zydis_request(decoded, &request)) {
        trampoline->failed = true;
        return;
    }
    ZydisEncoderOperand *memory = memory_operand(&request);
    if ((variant.rebases && memory == NULL) ||
        (changes_constant &&
         (info->raw.imm[0].size < 32 || info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY))) {
        trampoline->failed = true;
        return;
    }
    if (changes_constant && emit_plain_constant(trampoline, decoded, variant.form))
        return;

    ZydisRegister base =
        variant.rebases ? take_spare_register(trampoline, decoded) : ZYDIS_REGISTER_NONE;
    ZydisRegister constant =
        changes_constant ? take_spare_register(trampoline, decoded) : ZYDIS_REGISTER_NONE;
    adjust_stack_operand(trampoline, memory);
    if (variant.rebases)
        rebase(trampoline, decoded, memory, base, variant);
    if (changes_constant)
        emit_with_register(trampoline, decoded, &request, constant, variant.form);
    else
        pc_emit_request(trampoline, &request);
    trampoline->state.origin = pc_decoded_end(decoded);
    pc_emit_restore_registers(trampoline);
}

static void emit_save_eax_and_flags(struct pc_trampoline *trampoline)
{
    pc_emit_save_register(trampoline, ZYDIS_REGISTER_RAX);
    PC_EMIT(trampoline, PC_OPCODE_PUSHF);
    trampoline->state.depth += 8;
}

static void emit_restore(struct pc_trampoline *trampoline, const struct pc_decoded *decoded)
{
    trampoline->state.origin = pc_decoded_end(decoded);
    PC_EMIT(trampoline, PC_OPCODE_POPF);
    trampoline->state.depth -= 8;
    pc_emit_restore_registers(trampoline);
}

static void emit_wrpkru(struct pc_trampoline *trampoline, const struct pc_decoded *decoded)
{
    emit_save_eax_and_flags(trampoline);
    PC_EMIT(trampoline, 0x0d, 0, 0, 0, 0xf0); /* or $0xf0000000,%eax: privcall's keys stay closed */
    PC_EMIT(trampoline, PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK);
    emit_restore(trampoline, decoded);
}

static void emit_xrstor(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                        struct variant variant)
{
    ZydisEncoderRequest request;

    if (!pc_zydis_request(decoded, &request)) {
        trampoline->failed = true;
        return;
    }
    /* The address comes first, since it may depend on rax. */
    ZydisRegister base = take_spare_register(trampoline, decoded);
    adjust_stack_operand(trampoline, &request.operands[0]);
    rebase(trampoline, decoded, &request.operands[0], base, variant);
    emit_save_eax_and_flags(trampoline);
    PC_EMIT(trampoline, 0x25, 0xff, 0xfd, 0xff, 0xff); /* and $~0x200,%eax: all but PKRU */
    PC_EMIT(trampoline, PC_OPCODE_NOP); /* rules out an address-size prefix; see find.h */
    pc_emit_request(trampoline, &request);
    PC_EMIT(trampoline, PC_SAFE_XRSTOR_CHECK);
    emit_restore(trampoline, decoded);
}

static void emit_moved(struct pc_trampoline *trampoline, const struct pc_decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;

    if (!pc_is_relative(decoded)) {
        pc_emit_bytes(trampoline, decoded->bytes, info->length);
    } else if (!pc_is_direct_branch(decoded)) {
        pc_emit_relative(trampoline, decoded->bytes, info->length, info->raw.disp.offset,
                         pc_relative_target(decoded));
    } else if (info->mnemonic == ZYDIS_MNEMONIC_JMP) {
        pc_emit_jump(trampoline, pc_relative_target(decoded));
    } else {
        const unsigned char jump[6] = {PC_OPCODE_ESCAPE, PC_OPCODE_JUMP_IF | (info->opcode & 0x0f)};
        pc_emit_relative(trampoline, jump, sizeof jump, 2, pc_relative_target(decoded));
    }
}

/* The first attempts give the fastest code. */
static void emit_attempt(struct pc_trampoline *trampoline, const struct pc_decoded *decoded,
                         size_t attempt)
{
    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_WRPKRU) {
        emit_wrpkru(trampoline, decoded);
    } else if (pc_changes_rights(decoded)) {
        emit_xrstor(trampoline, decoded, variants[attempt % PC_COUNT(variants)]);
    } else if (attempt < PLAIN_ATTEMPTS) {
        if (attempt == 1) /* the occurrence may begin in the instruction before */
            PC_EMIT(trampoline, PC_OPCODE_NOP);
        emit_moved(trampoline, decoded);
    } else {
        emit_variant(trampoline, decoded, variants[attempt - PLAIN_ATTEMPTS]);
    }
}

void pc_emit_equivalent(struct pc_trampoline *trampoline, const struct pc_decoded *decoded)
{
    trampoline->state.origin = decoded->address;
    for (size_t attempt = 0; attempt < PLAIN_ATTEMPTS + PC_COUNT(variants) && pc_can_move(decoded);
         attempt++) {
        struct pc_trampoline trial = *trampoline;

        emit_attempt(&trial, decoded, attempt);
        if (pc_trampoline_is_clean(&trial)) {
            *trampoline = trial;
            trampoline->state.origin = pc_decoded_end(decoded);
            return;
        }
    }
    trampoline->failed = true;
}

void pc_emit_jump_to_target(struct pc_trampoline *trampoline, const struct pc_decoded *decoded)
{
    ZydisEncoderRequest request;

    trampoline->state.origin = decoded->address;
    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_CALL)
        trampoline->state.depth = 8;
    if (pc_is_direct_branch(decoded)) {
        pc_emit_jump(trampoline, pc_relative_target(decoded));
    } else if (decoded->info.meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR &&
               pc_zydis_request(decoded, &request) &&
               pc_zydis_whole_register(request.operands[0].mem.base) != ZYDIS_REGISTER_RSP) {
        request.mnemonic = ZYDIS_MNEMONIC_JMP;
        pc_emit_request(trampoline, &request);
    } else {
        trampoline->failed = true;
    }
}
