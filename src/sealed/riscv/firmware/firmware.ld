ENTRY(reset)
MEMORY { firmware : ORIGIN = 0x80000000, LENGTH = 2M }
SECTIONS {
    .text : { *(.text.entry) *(.text .text.*) } >firmware
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } >firmware
    /* A page apart, or each store makes the emulator check for changed code. */
    .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.*) } >firmware
    .bss : ALIGN(4096) { *(.bss .bss.* .sbss .sbss.*) } >firmware
}
