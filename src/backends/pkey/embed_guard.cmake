# Writes guard.bin as a C array.
file(READ guard.bin digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE guard_image.c "#include \"backends/pkey/host/host.h\"
_Alignas(16) const unsigned char pc_guard_image[] = {${bytes}};
const size_t pc_guard_image_size = sizeof pc_guard_image;\n")
