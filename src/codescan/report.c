/* The names and phrases of the outcomes. */
#include "codescan/report.h"

#include <stdlib.h>

static const struct {
    const char *name;
    const char *text;
} outcomes[] = {
    [PC_REWROTE_INSTRUCTION] = {"instruction", "a real instruction, which now has its check"},
    [PC_REWROTE_ACROSS] = {"across", "it lay across two instructions"},
    [PC_REWROTE_OPCODE] = {"opcode", "it began in an opcode"},
    [PC_REWROTE_MODRM] = {"modrm", "it began in a ModRM byte"},
    [PC_REWROTE_SIB] = {"sib", "it began in a SIB byte"},
    [PC_REWROTE_DISPLACEMENT] = {"displacement", "it began in a displacement"},
    [PC_REWROTE_IMMEDIATE] = {"immediate", "it lay in an immediate"},
    [PC_REWROTE_BRANCH_OFFSET] = {"branch-offset", "it lay in the offset of a branch"},
    [PC_REWROTE_SLACK] = {"slack", "it lay outside every segment"},
    [PC_REWROTE_DATA_PAGE] = {"data-page", "it lies in data that is no longer executable"},
    [PC_LEFT_DATA] = {"data", "it lies in data on an executable page; link with -z separate-code"},
    [PC_LEFT_NO_FUNCTION] = {"no-function", "no unwind entry covers it, so it may be data"},
    [PC_LEFT_UNSURE] = {"unsure", "these bytes of its function may be data, or be entered midway"},
    [PC_LEFT_CHANGING] = {"changing", "the code is writable, or has text relocations"},
    [PC_LEFT_TOO_SHORT] = {"too-short", "a jump does not fit without covering a possible target"},
    [PC_LEFT_NO_EQUIVALENT] = {"no-equivalent", "its instruction has no known equivalent"},
    [PC_LEFT_NO_ROOM] = {"no-room", "there is no room for a trampoline within 2 GiB"},
    [PC_LEFT_APPENDED] = {"appended", "the file would grow, which could hide data at its end"},
};

bool pc_outcome_is_left(enum pc_rewrite_outcome outcome)
{
    return outcome >= PC_LEFT_DATA;
}

const char *pc_outcome_name(enum pc_rewrite_outcome outcome)
{
    return outcomes[outcome].name;
}

const char *pc_outcome_text(enum pc_rewrite_outcome outcome)
{
    return outcomes[outcome].text;
}

void pc_rewrite_report_free(struct pc_rewrite_report *report)
{
    free(report->findings);
    free(report->rows);
    *report = (struct pc_rewrite_report){0};
}
