# Copies the "#define" lines in the file OBJECT to asm_offsets.h. See asm_offsets.c.
file(STRINGS "${OBJECT}" lines REGEX "^#define ")
list(JOIN lines "\n" text)
file(WRITE asm_offsets.h "${text}\n")
