/* Reads a vault's ELF file and rewrites its code, so that the guard need only copy and check. */
#include "backends/pkey/host/host.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#define SPREAD (256U << 20) /* bounds the image's size, and its random offset */

struct loading {
    struct pc_object object;
    struct pc_executable executable;
    uint32_t offset; /* of the image, from PC_AT_VAULT */
    struct pc_code code, spare;
    size_t spare_used;
};

static int fail_damaged(void)
{
    return pc_fail(ENOEXEC, "pkey: the vault's x86_64 flavour is damaged; build it again");
}

static int add(struct loading *loading, struct pc_segment segment)
{
    struct pc_executable *executable = &loading->executable;

    if (executable->segment_count == PC_MAX_SEGMENTS)
        return fail_damaged();
    executable->segments[executable->segment_count++] = segment;
    return 0;
}

static uintptr_t load_bias(const struct loading *loading)
{
    return pc_arena_start + PC_AT_VAULT + loading->offset;
}

/* The program can jump into the vault's code too. Trampolines go just below the image. */
static int rewrite(struct loading *loading, const Elf64_Phdr *segment)
{
    struct pc_rewrite_report report = {0};
    uint64_t start = pc_page_down(segment->p_vaddr);

    int err = pc_code_allocate(&loading->code, load_bias(loading) + start,
                               pc_page_up(segment->p_vaddr + segment->p_memsz) - start);
    if (err != 0)
        return err;
    memcpy(loading->code.bytes + (segment->p_vaddr - start),
           loading->object.file + segment->p_offset, segment->p_filesz);

    size_t room = pc_page_up(pc_rewrite_room(&loading->code));
    if (room == 0)
        return 0;
    if (room + PC_PAGE_SIZE > loading->offset)
        return fail_damaged();
    err = pc_code_allocate(&loading->spare, load_bias(loading) - room, room);
    if (err == 0)
        err = pc_rewrite(&loading->object, load_bias(loading), &loading->code, &loading->spare,
                         &loading->spare_used, &report);
    pc_rewrite_report_free(&report);
    if (err != 0)
        return pc_fail(-err, "pkey: the vault's own code cannot be made safe: %s",
                       privcall_error());
    return 0;
}

static struct pc_segment describe_code(const struct pc_code *code, size_t size)
{
    return (struct pc_segment){(uintptr_t)code->bytes, (uint32_t)size,
                               (uint32_t)(code->address - pc_arena_start - PC_AT_VAULT),
                               (uint32_t)size, PROT_READ | PROT_EXEC};
}

static bool is_loaded(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_memsz != 0;
}

static int describe(struct loading *loading)
{
    const struct pc_object *object = &loading->object;
    const Elf64_Phdr *text = NULL;

    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (is_loaded(segment) && segment->p_vaddr + segment->p_memsz > SPREAD)
            return fail_damaged();
        if (is_loaded(segment) && (segment->p_flags & PF_X) != 0 && text == NULL)
            text = segment;
    }

    int err = text != NULL ? rewrite(loading, text) : fail_damaged();
    if (err == 0 && loading->spare_used != 0)
        err = add(loading, describe_code(&loading->spare, loading->spare_used));
    for (size_t i = 0; i < object->segment_count && err == 0; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment == text)
            err = add(loading, describe_code(&loading->code, loading->code.size));
        else if (is_loaded(segment))
            err = add(loading,
                      (struct pc_segment){
                          (uintptr_t)object->file + segment->p_offset, (uint32_t)segment->p_filesz,
                          loading->offset + (uint32_t)segment->p_vaddr, (uint32_t)segment->p_memsz,
                          PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0)});
    }
    return err;
}

int pc_executable_load(const struct pc_launch *launch)
{
    struct loading loading = {0};
    uint32_t random = 0;

    int err = pc_object_open_file(&loading.object, launch->program, launch->program_size);
    if (err != 0)
        return err == -ENOMEM ? err : fail_damaged();
    (void)!getrandom(&random, sizeof random, 0);
    loading.offset = (uint32_t)pc_page_down(SPREAD / 16 + random % (SPREAD / 2));
    loading.executable = (struct pc_executable){
        .entry = loading.offset + (uint32_t)loading.object.header.e_entry,
        .headers = loading.offset + (uint32_t)loading.object.header.e_phoff,
        .header_count = (uint32_t)loading.object.segment_count,
        .may_swap = launch->may_swap,
    };

    err = describe(&loading);
    if (err == 0 && (err = (int)PC_GUARD_CALL(PC_SERVICE_LOAD, &loading.executable)) != 0)
        err = pc_pkey_fail_for_guard(err);
    pc_code_free(&loading.code);
    pc_code_free(&loading.spare);
    pc_object_close(&loading.object);
    return err;
}
