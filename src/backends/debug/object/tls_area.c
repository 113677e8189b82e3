/* Linked into the object of a debug build that is a PIE. See pie_tls.h. */
#include "backends/debug/pie_tls.h"
#include "cpu/cpu.h"

#include <stdint.h>
#include <sys/param.h>

#define TEXT(number)    #number
#define AS_TEXT(number) TEXT(number)

/* C cannot ask for a COMDAT group, with which a program has one area for all its vaults. */
__asm__(".pushsection .tbss.privcall_debug_tls,\"awTG\",%nobits,privcall_debug_tls,comdat\n"
        ".weak privcall_debug_tls\n"
        ".type privcall_debug_tls,%tls_object\n"
        ".balign 64\n"
        "privcall_debug_tls: .zero " AS_TEXT(PC_PIE_TLS_AREA_SIZE) "\n.popsection");

/* In this model, the area is as far from the thread pointer in one thread as in any other. */
extern _Thread_local char privcall_debug_tls[] __attribute__((tls_model("initial-exec")));

bool privcall_debug_tls_fits(const ElfW(Phdr) * tls)
{
    uintptr_t thread = (uintptr_t)__builtin_thread_pointer();
    uintptr_t place =
        PC_CPU_IS_X86 ? thread - roundup(tls->p_memsz, tls->p_align) : thread + tls->p_align;
    uintptr_t area = (uintptr_t)privcall_debug_tls;

    return place >= area && place + tls->p_memsz <= area + PC_PIE_TLS_AREA_SIZE;
}
