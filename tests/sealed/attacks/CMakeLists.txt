add_executable(sealed-key-search key_search.c)
target_link_libraries(sealed-key-search PRIVATE sealed-qarma)

add_library(sealed-exposed-keys STATIC exposed_keys.c "${sealed}/cipher/qarma.c"
            "${sealed}/runtime/spills.S")
target_include_directories(sealed-exposed-keys PRIVATE "${sealed}/runtime")
set_target_properties(sealed-exposed-keys PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
