/* Prints the report, as text or as JSON. */
#include "scan/report.h"

#include "base/deadline.h"
#include "base/error.h"
#include "base/text.h"

#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#define PROGRESS_INTERVAL_NS (100ULL * PC_NS_PER_MS)
#define MIB                  (1024.0 * 1024.0)

static const char *const places[] = {
    [PC_PLACE_UNDECODED] = "undecoded",
    [PC_PLACE_WHOLE] = "whole",
    [PC_PLACE_ACROSS] = "across",
    [PC_PLACE_OPERAND] = "operand",
};

static const char *const fields[] = {
    [PC_FIELD_OPCODE] = "opcode",
    [PC_FIELD_MODRM] = "modrm",
    [PC_FIELD_SIB] = "sib",
    [PC_FIELD_DISPLACEMENT] = "displacement",
    [PC_FIELD_IMMEDIATE] = "immediate",
    [PC_FIELD_BRANCH_OFFSET] = "branch offset",
};

/* A name comes from the file, and must neither forge a line nor steer the terminal. */
static void print_name(FILE *file, const char *before, const char *name)
{
    fputs(before, file);
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++) {
        /* In UTF-8, U+0080 to U+009F are control characters too. */
        bool starts_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

        if (starts_c1_control)
            fprintf(file, "\\x%02x", *at++);
        if (starts_c1_control || pc_is_control((char)*at) || *at == '\\')
            fprintf(file, "\\x%02x", *at);
        else
            fputc(*at, file);
    }
}

static void print_origin(FILE *file, const struct pc_origin *origin)
{
    if (origin->pid != 0)
        fprintf(file, "%d:", origin->pid);
    print_name(file, "", origin->path);
    if (origin->member != NULL) {
        print_name(file, "(", origin->member);
        fputc(')', file);
    }
}

static void print_place(FILE *file, const struct pc_scan_finding *finding)
{
    const struct pc_scan_place *place = &finding->place;

    if (finding->is_gate)
        fputs("a gate of the pkey back end", file);
    else if (place->kind == PC_PLACE_WHOLE)
        fputs("a whole instruction", file);
    else if (place->kind == PC_PLACE_ACROSS)
        fprintf(file, "across two instructions (%s, %s)", place->instruction,
                place->next_instruction != NULL ? place->next_instruction : "?");
    else if (place->kind == PC_PLACE_OPERAND)
        fprintf(file, "inside an operand (%s of %s)", fields[place->field], place->instruction);
    else
        fputs("not in decodable code", file);
}

static void print_finding(FILE *file, const struct pc_origin *origin,
                          const struct pc_scan_finding *finding)
{
    const struct pc_location *location = &finding->location;

    print_origin(file, origin);
    fprintf(file, ":0x%" PRIx64 ": %s %s", finding->address, finding->is_safe ? "safe" : "unsafe",
            pc_stray_name(finding->kind));
    if (location->symbol != NULL) {
        print_name(file, " at ", location->symbol);
        fprintf(file, "+0x%" PRIx64, location->symbol_offset);
    } else if (location->section != NULL) {
        print_name(file, " in ", location->section);
    }
    fputs(": ", file);
    print_place(file, finding);
    fputc('\n', file);
}

static void write_integer_if(struct pc_json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        pc_json_integer(json, key, (int64_t)value);
    else
        pc_json_null(json, key);
}

static void write_origin(struct pc_json *json, const struct pc_origin *origin)
{
    pc_json_string(json, "path", origin->path);
    pc_json_string(json, "member", origin->member);
    write_integer_if(json, "pid", origin->pid != 0, (uint64_t)origin->pid);
}

static void write_finding(struct pc_json *json, const struct pc_origin *origin,
                          const struct pc_scan_finding *finding)
{
    const struct pc_location *location = &finding->location;
    const struct pc_scan_place *place = &finding->place;

    pc_json_begin_object(json, NULL);
    write_origin(json, origin);
    pc_json_integer(json, "address", (int64_t)finding->address);
    pc_json_integer(json, "offset", (int64_t)finding->file_offset);
    pc_json_string(json, "kind", pc_stray_name(finding->kind));
    pc_json_bool(json, "safe", finding->is_safe);
    pc_json_bool(json, "gate", finding->is_gate);
    pc_json_string(json, "section", location->section);
    pc_json_string(json, "symbol", location->symbol);
    write_integer_if(json, "symbol_offset", location->symbol != NULL, location->symbol_offset);
    pc_json_string(json, "place", places[place->kind]);
    pc_json_string(json, "instruction", place->instruction);
    pc_json_string(json, "next_instruction", place->next_instruction);
    pc_json_string(json, "field", place->kind == PC_PLACE_OPERAND ? fields[place->field] : NULL);
    pc_json_end_object(json);
}

static void clear_progress(struct pc_scan_report *report)
{
    if (report->progress_width > 0)
        fprintf(report->messages, "\r%*s\r", report->progress_width, "");
    report->progress_width = 0;
}

void pc_report_progress(struct pc_scan_report *report)
{
    if (!report->shows_progress || pc_now_ns() < report->progress_due_ns)
        return;
    report->progress_due_ns = pc_now_ns() + PROGRESS_INTERVAL_NS;
    report->progress_width = fprintf(
        report->messages, "\rscanning: %" PRIu64 " files, %.0f MiB, %" PRIu64 " unsafe",
        report->files + report->passed_over, (double)report->code_bytes / MIB, report->unsafe);
}

void pc_report_begin(struct pc_scan_report *report)
{
    if (!report->as_json)
        return;
    report->json = (struct pc_json){.file = report->out};
    report->errors.file = open_memstream(&report->errors_text, &report->errors_size);
    if (report->errors.file == NULL)
        errx(PC_EXIT_INCOMPLETE, "out of memory");
    report->errors.depth = 1; /* so that no line ends after each */
    pc_json_begin_object(&report->json, NULL);
    pc_json_begin_array(&report->json, "findings");
}

void pc_report_finding(struct pc_scan_report *report, const struct pc_origin *origin,
                       const struct pc_scan_finding *finding)
{
    report->found++;
    report->unsafe += !finding->is_safe;
    clear_progress(report);
    if (report->as_json)
        write_finding(&report->json, origin, finding);
    else
        print_finding(report->out, origin, finding);
}

void pc_report_error(struct pc_scan_report *report, const struct pc_origin *origin,
                     const char *format, ...)
{
    char message[PC_ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    clear_progress(report);
    fputs("privcall scan: ", report->messages);
    print_origin(report->messages, origin);
    fprintf(report->messages, ": %s\n", message);

    report->error_count++;
    if (report->as_json) {
        pc_json_begin_object(&report->errors, NULL);
        write_origin(&report->errors, origin);
        pc_json_string(&report->errors, "message", message);
        pc_json_end_object(&report->errors);
    }
}

static void write_totals(struct pc_scan_report *report)
{
    struct pc_json *json = &report->json;

    pc_json_end_array(json);
    pc_json_begin_array(json, "errors");
    if (ferror(report->errors.file) || fclose(report->errors.file) != 0)
        errx(PC_EXIT_INCOMPLETE, "out of memory");
    fputs(report->errors_text, json->file);
    free(report->errors_text);
    pc_json_end_array(json);
    pc_json_integer(json, "files", (int64_t)report->files);
    pc_json_integer(json, "processes", (int64_t)report->processes);
    pc_json_integer(json, "passed_over", (int64_t)report->passed_over);
    pc_json_integer(json, "code_bytes", (int64_t)report->code_bytes);
    pc_json_integer(json, "found", (int64_t)report->found);
    pc_json_integer(json, "unsafe", (int64_t)report->unsafe);
    pc_json_end_object(json);
}

static void print_count(FILE *file, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        fprintf(file, "; %" PRIu64 " %s", count, count == 1 ? one : many);
}

static void print_totals(const struct pc_scan_report *report)
{
    FILE *file = report->messages;

    fflush(report->out);
    fprintf(file, "%" PRIu64 " found, %" PRIu64 " unsafe, in %.1f MiB of code", report->found,
            report->unsafe, (double)report->code_bytes / MIB);
    print_count(file, report->files, "file scanned", "files scanned");
    print_count(file, report->processes, "process scanned", "processes scanned");
    print_count(file, report->passed_over, "passed over", "passed over");
    print_count(file, report->error_count, "error", "errors");
    fputc('\n', file);
}

void pc_report_end(struct pc_scan_report *report)
{
    clear_progress(report);
    if (report->as_json)
        write_totals(report);
    else
        print_totals(report);
}
