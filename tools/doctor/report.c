/* Prints the doctor's results as text, or as JSON. */
#include "common/json.h"
#include "cpu/cpu.h"
#include "doctor/results.h"

#include <inttypes.h>
#include <string.h>

static const char *verdict(const struct pc_doctor_result *result)
{
    if (!result->works)
        return "does not work here";
    return result->gap[0] == '\0' ? "works" : "works, but leaves a gap open and needs consent";
}

static void print_list(const char *heading, const struct pc_doctor_result *list, size_t count)
{
    puts(heading);
    for (size_t i = 0; i < count; i++) {
        printf("  %-8s %s\n", list[i].name, verdict(&list[i]));
        for (const char *line = list[i].works ? list[i].gap : list[i].problem; *line != '\0';) {
            size_t length = strcspn(line, "\n");

            printf("  %-8s %.*s\n", "", (int)length, line);
            line += length + strspn(line + length, "\n ");
        }
    }
}

static void print_memory(const struct pc_doctor_results *results)
{
    bool is_limited = results->lock_limit_bytes != RLIM_INFINITY;

    puts("Memory");
    if (results->swap_bytes == 0)
        puts("  swap     none, so a vault opens even if its pages cannot be locked");
    else
        printf("  swap     %" PRIu64 " MiB\n", results->swap_bytes >> 20);
    if (is_limited)
        printf("  locking  up to %" PRIu64 " KiB a process\n",
               (uint64_t)results->lock_limit_bytes >> 10);
    else
        puts("  locking  no limit");
    if (is_limited && results->swap_bytes != 0)
        puts("           A vault's secret pages must fit in that. For more, raise `ulimit -l` or\n"
             "           a service's LimitMEMLOCK; PRIVCALL_ACCEPT=swap lets them be swapped.");
}

void pc_print_doctor_results(const struct pc_doctor_results *results)
{
    print_list("Back ends, the default first", results->backends, results->backend_count);
    print_list("Back ends of regions", results->region_backends, PC_REGION_BACKEND_COUNT);
    print_list("Flavours of privcall build", results->flavours, PC_FLAVOUR_COUNT);
    print_memory(results);
    if (!PC_CPU_IS_X86)
        puts("CPU\n  " PC_CPU_NAME
             "  Sealed fields, the shadow stack, privcall scan and privcall rewrite\n"
             "           need an x86-64 CPU.");
}

static void write_list(struct pc_json *json, const char *key, const struct pc_doctor_result *list,
                       size_t count)
{
    pc_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        pc_json_begin_object(json, NULL);
        pc_json_string(json, "name", list[i].name);
        pc_json_bool(json, "works", list[i].works);
        pc_json_string(json, "problem", list[i].works ? NULL : list[i].problem);
        pc_json_string(json, "gap", list[i].gap[0] != '\0' ? list[i].gap : NULL);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
}

void pc_print_doctor_results_json(const struct pc_doctor_results *results)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_string(&json, "default_backend", results->backends[0].name);
    write_list(&json, "backends", results->backends, results->backend_count);
    write_list(&json, "region_backends", results->region_backends, PC_REGION_BACKEND_COUNT);
    write_list(&json, "flavours", results->flavours, PC_FLAVOUR_COUNT);
    pc_json_integer(&json, "swap_bytes", (int64_t)results->swap_bytes);
    if (results->lock_limit_bytes == RLIM_INFINITY)
        pc_json_null(&json, "lock_limit_bytes");
    else
        pc_json_integer(&json, "lock_limit_bytes", (int64_t)results->lock_limit_bytes);
    pc_json_end_object(&json);
}
