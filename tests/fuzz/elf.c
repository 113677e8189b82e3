/* The scanner's reading of ELF files and archives, up to the report that it prints. */
#include "fuzz/fuzz.h"
#include "scan/contents.h"

#include <privcall/privcall.h>

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text != '\0'; text++) {
        require(*text == '\n' || (unsigned char)*text >= ' ');
        count += *text == '\n';
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *out, *messages;
    size_t out_size, messages_size;
    struct pc_scan_report report = {.out = open_memstream(&out, &out_size),
                                    .messages = open_memstream(&messages, &messages_size),
                                    .as_json = size % 4 == 0};

    require(report.out != NULL && report.messages != NULL && pc_decoder_load() == 0);
    pc_report_begin(&report);
    if (!pc_scan_contents(&report, "input", data, size))
        require(report.found == 0 && report.error_count == 0 && *privcall_error() != '\0');
    pc_report_end(&report);
    require(fclose(report.out) == 0 && fclose(report.messages) == 0);

    /* No name in the file can add a line, or hide one. */
    require(count_lines(out) == (report.as_json ? 1 : report.found));
    require(count_lines(messages) == report.error_count + !report.as_json);
    free(out);
    free(messages);
    return 0;
}
