/* PKRU, the thread's rights to each protection key. Not for direct use. */
#ifndef PRIVCALL_DETAIL_KEY_RIGHTS_H
#define PRIVCALL_DETAIL_KEY_RIGHTS_H

#include <privcall/detail/region_head.h>

#define PRIVCALL_DETAIL_VAULT_KEYS_CLOSED 0xf0000000U /* keys 14 and 15 */

PRIVCALL_DETAIL_INLINE uint32_t privcall_detail_read_rights(void)
{
    uint32_t rights;

    __asm__ __volatile__("rdpkru" : "=a"(rights) : "c"(0) : "edx");
    return rights;
}

/*
 * wrpkru; cmp $0xf0000000,%eax; jae +2; ud2. The top four bits close the vault's keys, and eax is
 * lower if any is clear. So a jump into this with such a key open gets no further. `privcall scan`
 * knows these twelve bytes, so no assembler may choose their form, and the padding keeps them
 * within one page.
 */
PRIVCALL_DETAIL_INLINE void privcall_detail_write_rights(uint32_t rights)
{
    __asm__ __volatile__(".p2align 6,,11\n\t"
                         ".byte 0x0f,0x01,0xef, 0x3d,0x00,0x00,0x00,0xf0, 0x73,0x02, 0x0f,0x0b"
                         :
                         : "a"(rights | PRIVCALL_DETAIL_VAULT_KEYS_CLOSED), "c"(0), "d"(0)
                         : "memory", "cc");
}

#endif
