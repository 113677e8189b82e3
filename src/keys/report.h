/* What the key vault tells of a key file. The layout is the same on x86-64 and i386. */
#ifndef PC_KEYS_REPORT_H
#define PC_KEYS_REPORT_H

#include "keys/protocol.h"

/* All that the program learns of a key file. */
struct pc_key_report {
    uint32_t type;
    uint32_t has_certificate;
    uint32_t public_size;
    uint32_t exponent_size;
    char name[64]; /* the curve, or what was refused; never text from the file */
    uint8_t public_value[PC_RSA_MAX_BYTES]; /* a big-endian modulus, or an encoded point */
    uint8_t exponent[PC_RSA_MAX_BYTES];
};

#endif
