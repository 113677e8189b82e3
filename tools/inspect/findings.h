/* `privcall inspect`: the vaults in some files, and what was wrong with the rest. */
#pragma once

#include "abi/image.h"
#include "common/link_record.h"
#include "common/list.h"

struct pc_found_vault {
    const char *file;
    size_t offset;
    const struct privcall_image *image; /* checked */
    struct pc_link_record links[PC_IMAGE_MAX_FLAVOURS];
};

struct pc_inspection {
    struct pc_found_vault *vaults;
    size_t vault_count;
    struct pc_list errors;
};

/* Adds at least one vault or one error. */
void pc_inspect_file(struct pc_inspection *inspection, const char *path);

void pc_print_inspection(const struct pc_inspection *inspection);
void pc_print_inspection_json(const struct pc_inspection *inspection);
