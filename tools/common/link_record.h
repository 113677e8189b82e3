/*
 * What a flavour was linked with: text after its ELF file, where no loader looks. The first line is
 * the version of privcall, and each other has a SHA-256 and a static library's name. The last 16
 * bytes are the text's size in hex, and a mark.
 */
#pragma once

#include "common/files.h"
#include "common/list.h"

enum pc_comparison {
    PC_NOT_COMPARED, /* the library is the user's own, or is not on this machine */
    PC_SAME_HERE,
    PC_DIFFERS_HERE,
};

struct pc_library {
    const char *name;
    const char *sha256; /* NULL from a privcall that was built without libcrypto */
};

struct pc_link_record {
    const char *privcall_version; /* NULL if the program has no record */
    struct pc_library *libraries;
    size_t library_count;
};

/* `linked` is all that the linker read. */
struct pc_contents pc_with_link_record(struct pc_contents program, const struct pc_list *linked);

/* False if the record is damaged. Its text is all printable. */
bool pc_read_link_record(const char *program, size_t size, struct pc_link_record *record);

enum pc_comparison pc_compare_with_this_machine(const struct pc_library *library);
