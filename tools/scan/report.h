/* What a scan prints: findings as they come, errors, progress, and the totals. */
#pragma once

#include "codescan/decoder.h"
#include "codescan/find.h"
#include "common/json.h"
#include "common/memory.h"
#include "scan/symbols.h"

/* An exit status besides those of common/commands.h: something could not be scanned. */
#define PC_EXIT_INCOMPLETE 3

/* A file, a member of an archive, or a mapping. */
struct pc_origin {
    const char *path;
    const char *member; /* or NULL */
    int pid;            /* or 0 */
};

enum pc_place_kind {
    PC_PLACE_UNDECODED,
    PC_PLACE_WHOLE,
    PC_PLACE_ACROSS,
    PC_PLACE_OPERAND,
};

/* Where an occurrence lies among the instructions that its function was meant to have. */
struct pc_scan_place {
    enum pc_place_kind kind;
    const char *instruction;      /* the mnemonic of the one that holds the first byte */
    const char *next_instruction; /* for PC_PLACE_ACROSS, if it decodes */
    enum pc_field field;          /* for PC_PLACE_OPERAND */
};

struct pc_scan_finding {
    enum pc_stray_kind kind;
    uint64_t address;
    uint64_t file_offset;
    bool is_safe;
    bool is_gate;
    struct pc_location location;
    struct pc_scan_place place;
};

/* Set the first four fields, and zero the rest. */
struct pc_scan_report {
    FILE *out;
    FILE *messages;
    bool as_json;
    bool shows_progress;

    uint64_t files;
    uint64_t processes;
    uint64_t passed_over;
    uint64_t code_bytes;
    uint64_t found;
    uint64_t unsafe;
    size_t error_count;

    struct pc_json json;
    struct pc_json errors; /* they follow the findings, and so wait in memory, in `errors_text` */
    char *errors_text;
    size_t errors_size;
    uint64_t progress_due_ns;
    int progress_width;
};

void pc_report_begin(struct pc_scan_report *report);
void pc_report_finding(struct pc_scan_report *report, const struct pc_origin *origin,
                       const struct pc_scan_finding *finding);
__attribute__((format(printf, 3, 4))) void pc_report_error(struct pc_scan_report *report,
                                                           const struct pc_origin *origin,
                                                           const char *format, ...);
/* Cheap enough to call for every file. */
void pc_report_progress(struct pc_scan_report *report);
void pc_report_end(struct pc_scan_report *report);
