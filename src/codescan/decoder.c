/* Loads Zydis, and makes every call to it. */
#include "codescan/decoder.h"

#include "base/error.h"

#include <errno.h>

#ifndef PC_HAVE_ZYDIS

int pc_decoder_load(void)
{
    return pc_fail(ENOPKG, "privcall was built without Zydis, which decodes machine code; install "
                           "libzydis-dev and build privcall again");
}

bool pc_decode(const unsigned char *bytes, size_t size, struct pc_instruction *instruction)
{
    (void)bytes, (void)size, (void)instruction;
    return false;
}

#else

#include "codescan/zydis.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EACH_FUNCTION(DO)                                                                          \
    DO(ZydisDecoderInit)                                                                           \
    DO(ZydisDecoderDecodeFull)                                                                     \
    DO(ZydisEncoderDecodedInstructionToEncoderRequest)                                             \
    DO(ZydisEncoderEncodeInstruction)                                                              \
    DO(ZydisMnemonicGetString)                                                                     \
    DO(ZydisRegisterGetLargestEnclosing)

struct library {
#define DECLARE(name) __typeof__(name) *(name);
    EACH_FUNCTION(DECLARE)
    ZydisDecoder decoder;
};

/* A lock here could deadlock: a caller may hold the dynamic loader's, which dlopen takes too. */
static _Atomic(struct library *) loaded;

static bool find_functions(struct library *library, void *handle)
{
#define FIND(name)                                                                                 \
    if ((library->name = dlsym(handle, #name)) == NULL)                                            \
        return false;
    EACH_FUNCTION(FIND)
    return ZYAN_SUCCESS(library->ZydisDecoderInit(&library->decoder, ZYDIS_MACHINE_MODE_LONG_64,
                                                  ZYDIS_STACK_WIDTH_64));
}

int pc_decoder_load(void)
{
    /* Its structures change with the minor version, so only the headers' own will do. */
    const int major = ZYDIS_VERSION_MAJOR(ZYDIS_VERSION);
    const int minor = ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
    struct library *library, *none = NULL;
    char name[32];

    if (loaded != NULL)
        return 0;
    if ((library = malloc(sizeof *library)) == NULL)
        return pc_fail(ENOMEM, "no memory to load Zydis");
    (void)snprintf(name, sizeof name, "libZydis.so.%d.%d", major, minor);
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL || !find_functions(library, handle)) {
        const char *cause = dlerror();
        int err = pc_fail(ENOPKG, "decoding machine code needs the package libzydis%d.%d: %s",
                          major, minor, cause != NULL ? cause : "it does not start");
        if (handle != NULL)
            dlclose(handle);
        free(library);
        return err;
    }
    if (!atomic_compare_exchange_strong(&loaded, &none, library))
        free(library);
    return 0;
}

bool pc_zydis_decode(const unsigned char *bytes, size_t size, uint64_t address,
                     struct pc_decoded *decoded)
{
    decoded->address = address;
    decoded->bytes = bytes;
    return loaded != NULL && ZYAN_SUCCESS(loaded->ZydisDecoderDecodeFull(
                                 &loaded->decoder, bytes, size, &decoded->info, decoded->operands));
}

static ZydisEncoderOperand *operand_from_rip(ZydisEncoderRequest *request)
{
    for (size_t i = 0; i < request->operand_count; i++)
        if (request->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            request->operands[i].mem.base == ZYDIS_REGISTER_RIP)
            return &request->operands[i];
    return NULL;
}

bool pc_zydis_request(const struct pc_decoded *decoded, ZydisEncoderRequest *request)
{
    if (!ZYAN_SUCCESS(loaded->ZydisEncoderDecodedInstructionToEncoderRequest(
            &decoded->info, decoded->operands, decoded->info.operand_count_visible, request)))
        return false;
    ZydisEncoderOperand *operand = operand_from_rip(request);
    if (operand != NULL)
        operand->mem.displacement = (int64_t)pc_relative_target(decoded);
    return operand != NULL || !pc_is_relative(decoded);
}

static size_t encode(const ZydisEncoderRequest *request, unsigned char *bytes)
{
    ZyanUSize size = PC_MAX_INSTRUCTION_SIZE;

    return ZYAN_SUCCESS(loaded->ZydisEncoderEncodeInstruction(request, bytes, &size)) ? size : 0;
}

size_t pc_zydis_encode(ZydisEncoderRequest request, uint64_t address, unsigned char *bytes)
{
    ZydisEncoderOperand *operand = operand_from_rip(&request);

    if (operand != NULL) {
        uint64_t target = (uint64_t)operand->mem.displacement;
        operand->mem.displacement = 0; /* it takes four bytes, whatever it is */
        int64_t distance = (int64_t)(target - address - encode(&request, bytes));
        if (distance != (int32_t)distance)
            return 0;
        operand->mem.displacement = distance;
    }
    return encode(&request, bytes);
}

ZydisRegister pc_zydis_whole_register(ZydisRegister part)
{
    return loaded->ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

bool pc_decode(const unsigned char *bytes, size_t size, struct pc_instruction *instruction)
{
    struct pc_decoded decoded;

    if (!pc_zydis_decode(bytes, size, 0, &decoded))
        return false;
    const ZydisDecodedInstruction *info = &decoded.info;
    *instruction = (struct pc_instruction){
        .mnemonic = loaded->ZydisMnemonicGetString(info->mnemonic),
        .length = info->length,
        .changes_rights = pc_changes_rights(&decoded),
    };
    if (info->attributes & ZYDIS_ATTRIB_HAS_MODRM)
        instruction->fields[info->raw.modrm.offset] = PC_FIELD_MODRM;
    if (info->attributes & ZYDIS_ATTRIB_HAS_SIB)
        instruction->fields[info->raw.sib.offset] = PC_FIELD_SIB;
    memset(instruction->fields + info->raw.disp.offset, PC_FIELD_DISPLACEMENT,
           info->raw.disp.size / 8);
    for (size_t i = 0; i < 2; i++)
        memset(instruction->fields + info->raw.imm[i].offset,
               info->raw.imm[i].is_relative ? PC_FIELD_BRANCH_OFFSET : PC_FIELD_IMMEDIATE,
               info->raw.imm[i].size / 8);
    return true;
}

#endif
