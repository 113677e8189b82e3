/*
 * Thread-local variables in a debug build that had to be linked as a PIE.
 *
 * A PIE's code finds them at a fixed distance from the thread pointer, as if it were the program.
 * Aligning them to PC_PIE_TLS_DISTANCE moves them that far away, clear of the program's own. The
 * debug object then gives the program a thread-local area that is large enough to cover that place.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define PC_PIE_TLS_DISTANCE  0x40000
#define PC_PIE_TLS_AREA_SIZE 0x80000

/* The thread-local segment of such a PIE, or NULL for any other file. */
static inline const ElfW(Phdr) * pc_pie_tls_segment(const ElfW(Ehdr) * header)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);

    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_TLS && segments[i].p_align == PC_PIE_TLS_DISTANCE)
            return &segments[i];
    return NULL;
}

/* In the program, if it has the area: whether the area covers the segment's place. */
__attribute__((weak, visibility("hidden"))) bool privcall_debug_tls_fits(const ElfW(Phdr) * tls);

/*
 * In the vault, if it is a PIE. Every open vault uses the same place, so each loads the thread's
 * variables before its code runs, and saves them afterwards. Starting gives 0 or an errno.
 */
__attribute__((weak, visibility("hidden"))) int pc_pie_tls_start(void);
__attribute__((weak, visibility("hidden"))) void pc_pie_tls_load(void);
__attribute__((weak, visibility("hidden"))) void pc_pie_tls_save(void);
