/* Keeps the address of Zydis's decoder, and its settings, in the monitor's own memory. */
#include "regions/smap/decoder.h"

#include "base/error.h"
#include "codescan/decoder.h"

#include <errno.h>

#ifndef PC_HAVE_ZYDIS

int pc_smap_load_decoder(struct pc_smap_decoder *decoder)
{
    (void)decoder;
    return pc_fail(ENOPKG, "privcall was built without Zydis, which decodes machine code; install "
                           "libzydis-dev and build privcall again");
}

size_t pc_smap_decode(const struct pc_smap_decoder *decoder, const uint8_t *bytes, size_t size,
                      bool *loads_flags)
{
    (void)decoder, (void)bytes, (void)size, (void)loads_flags;
    return 0;
}

#else

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

int pc_smap_load_decoder(struct pc_smap_decoder *decoder)
{
    _Static_assert(sizeof(ZydisDecoder) <= sizeof decoder->settings, "there is room for it");
    ZydisDecoder *settings = (ZydisDecoder *)decoder->settings;
    char name[32];

    int err = pc_decoder_load();
    if (err != 0)
        return err;
    (void)snprintf(name, sizeof name, "libZydis.so.%d.%d", (int)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
                   (int)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (library == NULL)
        return pc_fail(ENOPKG, "%s is no longer loaded", name);
    decoder->decode = FIND(library, ZydisDecoderDecodeInstruction);
    FIND(library, ZydisDecoderInit)(settings, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    FIND(library, ZydisDecoderEnableMode)(settings, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return 0;
}

size_t pc_smap_decode(const struct pc_smap_decoder *decoder, const uint8_t *bytes, size_t size,
                      bool *loads_flags)
{
    __typeof__(ZydisDecoderDecodeInstruction) *decode = decoder->decode;
    ZydisDecodedInstruction found;

    if (!ZYAN_SUCCESS(decode((const ZydisDecoder *)decoder->settings, NULL, bytes, size, &found)))
        return 0;
    *loads_flags = found.mnemonic == ZYDIS_MNEMONIC_POPFQ || found.mnemonic == ZYDIS_MNEMONIC_IRETQ;
    return found.length;
}

#endif
