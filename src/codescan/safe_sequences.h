/*
 * The checks that must follow a WRPKRU or an XRSTOR, so that an attacker gains nothing by jumping
 * to it. Each is a list of bytes, which suits both an initialiser in C and `.byte` in assembly.
 */
#pragma once

/* An instruction and its check share one page, since a page can be unmapped or zeroed by itself. */
#define PC_SAFE_PAGE_SIZE 4096

#define PC_WRPKRU_BYTES 0x0f, 0x01, 0xef
#define PC_WRPKRU_SIZE  3

/* cmp $0xf0000000,%eax; jae 1f; ud2; 1: -- keys 14 and 15, which are privcall's, stay closed. */
#define PC_SAFE_WRPKRU_CHECK      0x3d, 0x00, 0x00, 0x00, 0xf0, 0x73, 0x02, 0x0f, 0x0b
#define PC_SAFE_WRPKRU_CHECK_SIZE 9

/* bt $9,%eax; jnc 1f; ud2; 1: -- PKRU was not among the state asked for. */
#define PC_SAFE_XRSTOR_CHECK 0x0f, 0xba, 0xe0, 0x09, 0x73, 0x02, 0x0f, 0x0b

/* The memfd that holds the pkey back end's own gates, as /proc/PID/maps names it. */
#define PC_SAFE_GUARD_MAPPING "/memfd:privcall-guard"
