/*
 * In ring 0, popf and iret load AC from the stack, where a bug can write, and KVM cannot trap them.
 * So before a page of code first runs, the monitor looks for both, decoding each function from the
 * start that the unwind tables give. The program then runs a copy of the page with `hlt` in their
 * place, and the monitor does their work, less AC. Where it cannot tell, see code.c.
 */
#include "codescan/eh_frame.h"
#include "regions/smap/monitor/monitor.h"

#include <sys/param.h>

#define POPF 0x9d
#define IRET 0xcf
#define HALT 0xf4

#define MAX_RANGES_BACK 16 /* from a page of code to its file's header */
#define MAX_SEGMENTS    64
#define RUN_UP          256 /* how many bytes are decoded before one that is in no function */

enum kind {
    IS_HARMLESS,
    LOADS_FLAGS,
    MAY_LOAD_FLAGS,
};

/* The unwind tables are read in place, so the object's one segment is all that may be read. */
struct loaded {
    struct pc_object object;
    Elf64_Phdr readable;
};

/* The last byte of a popf, or of an iret with the REX.W prefix that 64-bit code needs. */
static bool is_candidate(const uint8_t *page, size_t at)
{
    return page[at] == POPF || (page[at] == IRET && (at == 0 || (page[at - 1] & 0xf8) == 0x48));
}

static bool copy_constants(const struct pc_smap_machine *machine, void *to, uint64_t from,
                           size_t size)
{
    return size <= pc_smap_constants_at(machine, from).end - from &&
           pc_smap_copy(to, (void *)from, size) == 0;
}

/* Fills in `object`, if an ELF file is loaded at `start`, and has code in `page`. */
static bool read_headers(const struct pc_smap_machine *machine, struct pc_object *object,
                         uint64_t start, uint64_t page)
{
    Elf64_Ehdr header;
    bool has_page = false;

    if (!copy_constants(machine, &header, start, sizeof header) || header.e_phnum > MAX_SEGMENTS)
        return false;
    for (size_t i = 0; i < SELFMAG; i++)
        if (header.e_ident[i] != (uint8_t)ELFMAG[i])
            return false;
    if (!copy_constants(machine, object->segments, start + header.e_phoff,
                        header.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    object->segment_count = header.e_phnum;

    const Elf64_Phdr *first = pc_object_segment(object, PT_LOAD);
    if (first == NULL)
        return false;
    object->load_bias = start - (first->p_vaddr - first->p_offset);
    for (const Elf64_Phdr *each = first; each < object->segments + header.e_phnum; each++)
        has_page |= each->p_type == PT_LOAD && each->p_flags & PF_X &&
                    page + PC_SMAP_PAGE > object->load_bias + each->p_vaddr &&
                    page < object->load_bias + each->p_vaddr + each->p_filesz;
    return has_page;
}

static bool find_object(const struct pc_smap_machine *machine, const struct pc_smap_range *range,
                        uint64_t page, struct loaded *loaded)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    struct pc_object file = {.segments = segments};

    for (ptrdiff_t back = 0; back < MAX_RANGES_BACK && back <= range - machine->ranges; back++) {
        if (!read_headers(machine, &file, range[-back].start, page))
            continue;

        const Elf64_Phdr *table = pc_object_segment(&file, PT_GNU_EH_FRAME);
        loaded->object = (struct pc_object){.load_bias = file.load_bias};
        if (table == NULL)
            return true;

        const struct pc_smap_range around =
            pc_smap_constants_at(machine, file.load_bias + table->p_vaddr);
        loaded->readable = (Elf64_Phdr){PT_LOAD, PF_R, .p_vaddr = around.start - file.load_bias,
                                        .p_filesz = around.end - around.start};
        loaded->object = (struct pc_object){
            .load_bias = file.load_bias, .segments = &loaded->readable, .segment_count = 1};
        pc_eh_read_table(&loaded->object, table->p_vaddr);
        return true;
    }
    return false;
}

/*
 * Outside any function, as in the C runtime's start-up code. Decoding from a wrong place falls into
 * step within a few instructions. But this may be data, so it is never replaced.
 */
static enum kind classify_outside_functions(const struct pc_smap_machine *machine, uint64_t address)
{
    const uint64_t start = MAX(pc_smap_constants_at(machine, address).start, address - RUN_UP);
    const size_t size = address + 1 - start;
    uint8_t bytes[RUN_UP + PC_SMAP_LONGEST_INSTRUCTION] = {0};
    bool loads_flags = false;
    size_t at = 0, length = 0;

    if (!copy_constants(machine, bytes, start, size + PC_SMAP_LONGEST_INSTRUCTION - 1))
        return MAY_LOAD_FLAGS;
    for (; at < size; at += MAX(length, 1))
        length = pc_smap_decode(&machine->decoder, bytes + at, sizeof bytes - at, &loads_flags);
    return length == 0 || (loads_flags && at == size) ? MAY_LOAD_FLAGS : IS_HARMLESS;
}

/* Decodes up to `address`. `next` is where the last call stopped, which saves starting over. */
static enum kind classify(const struct pc_smap_machine *machine, const struct pc_object *object,
                          uint64_t address, uint64_t *next)
{
    struct pc_function function;
    bool loads_flags = false;

    if (address < *next)
        return IS_HARMLESS;
    if (!pc_object_function(object, address - object->load_bias, &function))
        return classify_outside_functions(machine, address);
    if (*next < object->load_bias + function.start)
        *next = object->load_bias + function.start;

    const struct pc_smap_range code = pc_smap_constants_at(machine, address);
    const uint64_t end = MIN(object->load_bias + function.end, code.end);
    if (*next < code.start || *next > address || address >= end)
        return MAY_LOAD_FLAGS;
    while (*next <= address) {
        size_t length =
            pc_smap_decode(&machine->decoder, (const uint8_t *)*next, end - *next, &loads_flags);
        if (length == 0)
            return MAY_LOAD_FLAGS;
        *next += length;
    }
    return loads_flags && *next == address + 1 ? LOADS_FLAGS : IS_HARMLESS;
}

static uint8_t *copy_of(struct pc_smap_machine *machine, uint64_t page)
{
    unsigned i = 0;

    while (i < machine->copy_count && machine->copies[i].address != page)
        i++;
    if (i == PC_SMAP_MAX_COPIES)
        PC_SMAP_GIVE_UP("more than 1024 pages of code contain popf");
    if (i == machine->copy_count) {
        machine->copies[machine->copy_count++].address = page;
        machine->copies[i].page = pc_smap_new_page(machine);
    }
    return machine->copies[i].page;
}

uint64_t pc_smap_page_to_run(struct pc_smap_machine *machine, const struct pc_smap_range *range,
                             uint64_t page, bool *is_unpatched)
{
    uint8_t bytes[PC_SMAP_PAGE];
    struct loaded loaded;
    bool is_changed = false;
    uint64_t next = 0;

    /* Code that is in no file may change at any time, through a second mapping. */
    *is_unpatched = range->protection & PROT_WRITE ||
                    pc_smap_copy(bytes, (void *)page, sizeof bytes) != 0 ||
                    !find_object(machine, range, page, &loaded);
    /* The vDSO has no popf, but has tables among its code that could be taken for one. */
    if (*is_unpatched || (machine->vdso != 0 && loaded.object.load_bias == machine->vdso))
        return page;
    for (size_t at = 0; at < sizeof bytes; at++) {
        if (!is_candidate(bytes, at))
            continue;
        const enum kind kind = classify(machine, &loaded.object, page + at, &next);
        *is_unpatched |= kind == MAY_LOAD_FLAGS;
        if (kind == LOADS_FLAGS) {
            bytes[at] = HALT;
            is_changed = true;
        }
    }
    /* In one go, since another thread may be running the copy. */
    return is_changed ? (uint64_t)memcpy(copy_of(machine, page), bytes, sizeof bytes) : page;
}

void pc_smap_on_halt(struct pc_smap_thread *thread)
{
    struct kvm_regs *regs = &thread->regs;
    uint64_t words[4];
    uint8_t original = HALT;

    (void)pc_smap_read(thread, &original, regs->rip - 1, 1);
    if (original == POPF && pc_smap_read(thread, words, regs->rsp, sizeof *words) == 0) {
        pc_smap_set_flags(thread, words[0]);
        regs->rsp += sizeof *words;
    } else if (original == IRET && pc_smap_read(thread, words, regs->rsp, sizeof words) == 0) {
        regs->rip = words[0];
        pc_smap_set_flags(thread, words[2]);
        regs->rsp = words[3];
    } else {
        regs->rip--;
        pc_smap_raise(thread, SIGSEGV, SI_KERNEL, 0);
    }
}
