/* The firmware enters at the first byte of `code`, and makes it read-only. */
ENTRY(start)
MEMORY {
    code : ORIGIN = 0x80200000, LENGTH = 2M
    data : ORIGIN = 0x80400000, LENGTH = 2M
}
SECTIONS {
    .text : { *(.text.entry) *(.text .text.*) } >code
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } >code
    .init_array : {
        constructors_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        constructors_end = .;
    } >code
    .data : { data_start = .; *(.data .data.* .sdata .sdata.*) } >data
    .bss : ALIGN(8) {
        bss_start = .;
        *(.bss .bss.* .sbss .sbss.*)
        . = ALIGN(8);
        data_end = .;
    } >data
}
