/* Writes JSON, with each string escaped and made valid UTF-8. */
#include "common/json.h"

#include <inttypes.h>
#include <math.h>

/* The length of the well-formed UTF-8 sequence at `text`, or 0. */
static size_t sequence_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;

    size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[length] || point > 0x10ffff || is_surrogate ? 0 : length;
}

static void write_quoted(FILE *file, const char *text)
{
    fputc('"', file);
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0';) {
        size_t length = sequence_length(at);

        if (length == 0)
            fputs("\\ufffd", file);
        else if (*at == '"' || *at == '\\')
            fprintf(file, "\\%c", *at);
        else if (*at < ' ')
            fprintf(file, "\\u%04x", *at);
        else
            fwrite(at, 1, length, file);
        at += length == 0 ? 1 : length;
    }
    fputc('"', file);
}

static FILE *begin_value(struct pc_json *json, const char *key)
{
    if (json->needs_comma)
        fputs(", ", json->file);
    json->needs_comma = true;
    if (key != NULL) {
        write_quoted(json->file, key);
        fputs(": ", json->file);
    }
    return json->file;
}

static void begin_container(struct pc_json *json, const char *key, char bracket)
{
    fputc(bracket, begin_value(json, key));
    json->needs_comma = false;
    json->depth++;
}

static void end_container(struct pc_json *json, char bracket)
{
    fputc(bracket, json->file);
    json->needs_comma = true;
    if (--json->depth == 0)
        fputc('\n', json->file);
}

void pc_json_begin_object(struct pc_json *json, const char *key)
{
    begin_container(json, key, '{');
}

void pc_json_end_object(struct pc_json *json)
{
    end_container(json, '}');
}

void pc_json_begin_array(struct pc_json *json, const char *key)
{
    begin_container(json, key, '[');
}

void pc_json_end_array(struct pc_json *json)
{
    end_container(json, ']');
}

void pc_json_string(struct pc_json *json, const char *key, const char *text)
{
    if (text == NULL)
        pc_json_null(json, key);
    else
        write_quoted(begin_value(json, key), text);
}

void pc_json_integer(struct pc_json *json, const char *key, int64_t value)
{
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void pc_json_number(struct pc_json *json, const char *key, double value)
{
    if (isfinite(value))
        fprintf(begin_value(json, key), "%.3f", value);
    else
        pc_json_null(json, key);
}

void pc_json_bool(struct pc_json *json, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(json, key));
}

void pc_json_null(struct pc_json *json, const char *key)
{
    fputs("null", begin_value(json, key));
}
