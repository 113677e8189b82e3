/*
 * Struct fields that lie encrypted in memory, bound to their addresses. See docs/sealed.md.
 *
 *     struct account {
 *         uint32_t uid PRIVCALL_SEALED;
 *         char *token PRIVCALL_SEALED_UNCHECKED;
 *     };
 *
 * A field is an integer or a pointer of up to 64 bits, or an array of those. Build with
 * clang $(pkg-config --cflags --libs privcall-sealed).
 */
#ifndef PRIVCALL_SEALED_H
#define PRIVCALL_SEALED_H

#if defined(__cplusplus) || !defined(__clang__)
#error "sealed fields are for C, built with clang $(pkg-config --cflags privcall-sealed)"
#endif

/* Secrecy and integrity: reading a field that was tampered with stops the program. It takes 8
 * bytes, or 16 for a 64-bit value. */
#define PRIVCALL_SEALED __attribute__((annotate("privcall.sealed")))

/* Secrecy only: an overwrite reads back as garbage. It takes 8 bytes. */
#define PRIVCALL_SEALED_UNCHECKED __attribute__((annotate("privcall.sealed.unchecked")))

/* Plain clang would ignore the annotations. Only the plug-in widens a field. The analyser, which
 * makes no code, may do without. */
#ifndef __clang_analyzer__
struct privcall_detail_sealed_probe {
    char field PRIVCALL_SEALED;
};
__extension__ _Static_assert(
    sizeof(struct privcall_detail_sealed_probe) == 8,
    "sealed fields need the plug-in; add $(pkg-config --cflags privcall-sealed)");
#endif

#endif
