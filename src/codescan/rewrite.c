/* Finds each unsafe occurrence, has patch/ remove those in functions, and checks the result. */
#include "codescan/rewrite.h"

#include "base/error.h"
#include "base/page.h"
#include "codescan/decoder.h"
#include "codescan/opcodes.h"
#include "codescan/patch/patch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static size_t next_unsafe(const struct pc_code *code, size_t from)
{
    return pc_find_unsafe(code->bytes, code->size, from, code->address);
}

static size_t count_unsafe(const struct pc_code *code)
{
    size_t count = 0;

    for (size_t at = next_unsafe(code, 0); at < code->size; at = next_unsafe(code, at + 1))
        count++;
    return count;
}

size_t pc_rewrite_room(const struct pc_code *code)
{
    return count_unsafe(code) * PC_ROOM_FOR_ONE;
}

static const Elf64_Phdr *segment_at(const struct pc_object *object, uint64_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];

        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* A byte is slack if it is mapped only because it shares a page with a segment. */
static bool is_slack(const struct pc_object *object, uint64_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];

        if (segment->p_type == PT_LOAD && address >= pc_page_down(segment->p_vaddr) &&
            address < pc_page_up(segment->p_vaddr + segment->p_memsz))
            return segment_at(object, address) == NULL;
    }
    return false;
}

static bool has_text_relocations(const struct pc_object *object)
{
    const Elf64_Phdr *dynamic = pc_object_segment(object, PT_DYNAMIC);
    size_t size = 0;
    const unsigned char *bytes =
        dynamic != NULL ? pc_object_bytes(object, dynamic->p_vaddr, &size) : NULL;
    Elf64_Dyn entry;

    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        if (entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_TEXTREL ||
            (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL)))
            return true;
    }
    return false;
}

static int remove_one(struct pc_patcher *patcher, struct pc_rewrite_finding *finding)
{
    const struct pc_object *object = patcher->object;
    uint64_t address = finding->address - patcher->bias;
    struct pc_function function;

    for (size_t i = 0; i < PC_STRAY_SIZE; i++) {
        if (is_slack(object, address + i) &&
            pc_replace_bytes(patcher->code, finding->address + i,
                             (const unsigned char[]){PC_OPCODE_INT3}, 1)) {
            finding->outcome = PC_REWROTE_SLACK;
            return 0;
        }
    }
    if (!pc_object_function(object, address, &function) &&
        !pc_object_function(object, address + PC_STRAY_SIZE - 1, &function)) {
        if (!pc_object_may_be_code(object, address, address + PC_STRAY_SIZE))
            finding->outcome = PC_LEFT_DATA;
        return 0;
    }
    const Elf64_Phdr *segment = segment_at(object, function.start);
    if (segment == NULL || (segment->p_flags & PF_W) || has_text_relocations(object)) {
        finding->outcome = PC_LEFT_CHANGING;
        return 0;
    }
    int err = pc_decoder_load();
#ifdef PC_HAVE_ZYDIS
    if (err == 0)
        pc_patch(patcher, &function, finding);
#endif
    return patcher->is_out_of_memory ? pc_fail(ENOMEM, "no memory to rewrite code") : err;
}

/* A patch may remove other occurrences in the same instructions, which get its outcome. */
static void copy_outcome_to_neighbours(struct pc_rewrite_finding *findings, size_t count,
                                       size_t index)
{
    const struct pc_rewrite_finding *done = &findings[index];

    while (index > 0 && findings[index - 1].address + PC_STRAY_SIZE > done->patch_start)
        index--;
    for (; index < count && findings[index].address < done->patch_end; index++) {
        struct pc_rewrite_finding *other = &findings[index];

        if (pc_outcome_is_left(other->outcome))
            *other = (struct pc_rewrite_finding){other->address,  other->kind,
                                                 done->outcome,   done->patch_start,
                                                 done->patch_end, done->spans_several};
    }
}

static int remove_all(struct pc_patcher *patcher, struct pc_rewrite_finding *findings, size_t count)
{
    int err = 0;

    for (size_t i = 0; i < count && err == 0; i++) {
        if (!pc_outcome_is_left(findings[i].outcome))
            continue;
        err = remove_one(patcher, &findings[i]);
        if (findings[i].patch_end != 0)
            copy_outcome_to_neighbours(findings, count, i);
    }
    free(patcher->flow.marks);
    return err;
}

static struct pc_rewrite_finding *add_findings(struct pc_rewrite_report *report,
                                               const struct pc_code *code, size_t count)
{
    struct pc_rewrite_finding *all =
        reallocarray(report->findings, report->count + count, sizeof *all);

    if (all == NULL)
        return NULL;
    report->findings = all;
    for (size_t i = 0, at = 0; i < count; i++, at++) {
        struct pc_rewrite_finding *finding = &all[report->count++];

        at = next_unsafe(code, at);
        *finding = (struct pc_rewrite_finding){.address = code->address + at,
                                               .outcome = PC_LEFT_NO_FUNCTION};
        pc_find_next(code->bytes, code->size, at, &finding->kind);
    }
    return all + report->count - count;
}

int pc_rewrite(const struct pc_object *object, uint64_t load_bias, struct pc_code *code,
               struct pc_code *spare, size_t *spare_used, struct pc_rewrite_report *report)
{
    struct pc_patcher patcher = {object, load_bias, code, spare, *spare_used, .report = report};
    const struct pc_rewrite_finding *first_left = NULL;
    size_t count = count_unsafe(code);

    if (count == 0)
        return 0;
    struct pc_rewrite_finding *findings = add_findings(report, code, count);
    if (findings == NULL)
        return pc_fail(ENOMEM, "no memory to rewrite code");
    int err = remove_all(&patcher, findings, count);
    *spare_used = patcher.spare_used;
    for (size_t i = count; i-- > 0;) {
        if (pc_outcome_is_left(findings[i].outcome)) {
            first_left = &findings[i];
            report->left++;
        }
    }
    if (err != 0)
        return err;
    if (first_left != NULL)
        return pc_fail(ENOTSUP, "the %s at 0x%" PRIx64 " cannot be rewritten: %s",
                       first_left->kind == PC_STRAY_WRPKRU ? "WRPKRU" : "XRSTOR",
                       first_left->address - load_bias, pc_outcome_text(first_left->outcome));

    /* Protection rests on this search, not on the patches being right. */
    const struct pc_code used = {spare->bytes, *spare_used, spare->address};
    if (count_unsafe(code) + count_unsafe(&used) != 0)
        return pc_fail(EIO, "rewriting made another WRPKRU or XRSTOR unsafe");
    return 0;
}
