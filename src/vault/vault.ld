/* Gives PRIVCALL_SHARED variables pages of their own, which a back end then shares. */
SECTIONS
{
    .privcall.shared ALIGN(CONSTANT(MAXPAGESIZE)) : {
        pc_shared_start = .;
        KEEP(*(.privcall.shared))
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        pc_shared_end = .;
    }
}
INSERT AFTER .data;
