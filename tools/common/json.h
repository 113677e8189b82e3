/* Writes one JSON value on one line. `key` is NULL in an array and for the outermost value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct pc_json {
    FILE *file;
    unsigned depth;
    bool needs_comma;
};

void pc_json_begin_object(struct pc_json *json, const char *key);
void pc_json_end_object(struct pc_json *json);
void pc_json_begin_array(struct pc_json *json, const char *key);
void pc_json_end_array(struct pc_json *json);

/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void pc_json_string(struct pc_json *json, const char *key, const char *text);
void pc_json_integer(struct pc_json *json, const char *key, int64_t value);
/* With three decimals. A value that is not finite is written as null. */
void pc_json_number(struct pc_json *json, const char *key, double value);
void pc_json_bool(struct pc_json *json, const char *key, bool value);
void pc_json_null(struct pc_json *json, const char *key);
