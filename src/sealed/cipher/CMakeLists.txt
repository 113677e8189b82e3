# For the tests' models. The vault and the firmware compile qarma.c for their own machines.
add_library(sealed-qarma STATIC EXCLUDE_FROM_ALL qarma.c)
target_include_directories(sealed-qarma PUBLIC .)

# For code that needs only the inline functions of qarma.h.
add_library(sealed-qarma-headers INTERFACE)
