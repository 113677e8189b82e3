#include "common/json.h"
#include "doctor/findings.h"

#include <inttypes.h>
#include <string.h>

static const char *verdict(const struct pc_finding *finding)
{
    if (!finding->works)
        return "does not work here";
    return finding->gap[0] == '\0' ? "works" : "works, but leaves a gap open and needs consent";
}

static void print_list(const char *heading, const struct pc_finding *list, size_t count)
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

static void print_memory(const struct pc_findings *findings)
{
    bool is_limited = findings->lock_limit_bytes != RLIM_INFINITY;

    puts("Memory");
    if (findings->swap_bytes == 0)
        puts("  swap     none, so a vault opens even if its pages cannot be locked");
    else
        printf("  swap     %" PRIu64 " MiB\n", findings->swap_bytes >> 20);
    if (is_limited)
        printf("  locking  up to %" PRIu64 " KiB a process\n",
               (uint64_t)findings->lock_limit_bytes >> 10);
    else
        puts("  locking  no limit");
    if (is_limited && findings->swap_bytes != 0)
        puts("           A vault's secret pages must fit in that. For more, raise `ulimit -l` or\n"
             "           a service's LimitMEMLOCK; PRIVCALL_ACCEPT=swap lets them be swapped.");
}

void pc_print_findings(const struct pc_findings *findings)
{
    print_list("Back ends, the default first", findings->backends, findings->backend_count);
    print_list("Back ends of regions, the default first", findings->region_backends,
               PC_REGION_BACKEND_COUNT);
    print_list("Flavours of privcall build", findings->flavours, PC_FLAVOUR_COUNT);
    print_memory(findings);
}

static void write_list(struct pc_json *json, const char *key, const struct pc_finding *list,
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

void pc_print_findings_json(const struct pc_findings *findings)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_string(&json, "default_backend", findings->backends[0].name);
    write_list(&json, "backends", findings->backends, findings->backend_count);
    write_list(&json, "region_backends", findings->region_backends, PC_REGION_BACKEND_COUNT);
    write_list(&json, "flavours", findings->flavours, PC_FLAVOUR_COUNT);
    pc_json_integer(&json, "swap_bytes", (int64_t)findings->swap_bytes);
    if (findings->lock_limit_bytes == RLIM_INFINITY)
        pc_json_null(&json, "lock_limit_bytes");
    else
        pc_json_integer(&json, "lock_limit_bytes", (int64_t)findings->lock_limit_bytes);
    pc_json_end_object(&json);
}
