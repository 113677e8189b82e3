/* Prints the results as one JSON object. */
#include "common/json.h"
#include "results.h"

static void write_identity(struct pc_json *json, const struct pc_row *row)
{
    pc_json_string(json, "part", pc_part_names[row->part]);
    pc_json_string(json, "pace", pc_has_pace(row) ? pc_pace_names[row->pace] : NULL);
    pc_json_string(json, "subject", row->subject);
    pc_json_integer(json, "bytes", (int64_t)row->size);
}

static void write_row(struct pc_json *json, const struct pc_row *row)
{
    pc_json_begin_object(json, NULL);
    write_identity(json, row);
    pc_json_integer(json, "samples", (int64_t)row->ns.count);
    pc_json_integer(json, "batch", row->batch);
    pc_json_number(json, "p25_ns", row->ns.lower_quartile);
    pc_json_number(json, "median_ns", row->ns.median);
    pc_json_number(json, "p75_ns", row->ns.upper_quartile);
    pc_json_number(json, "p99_ns", row->ns.p99);
    pc_json_end_object(json);
}

static void write_target(struct pc_json *json, const struct pc_target *target)
{
    pc_json_begin_object(json, NULL);
    write_identity(json, target->row);
    pc_json_string(json, "baseline", target->baseline->subject);
    pc_json_number(json, "ratio", target->ratio);
    pc_json_number(json, "limit", target->limit);
    pc_json_bool(json, "met", target->met);
    pc_json_end_object(json);
}

static void write_idle(struct pc_json *json, const struct pc_idle *idle)
{
    if (!idle->measured) {
        pc_json_null(json, "idle");
        return;
    }
    pc_json_begin_object(json, "idle");
    pc_json_integer(json, "anonymous_kib", idle->anonymous_kib);
    pc_json_integer(json, "shared_kib", idle->shared_kib);
    pc_json_bool(json, "memory_met", idle->memory_met);
    pc_json_integer(json, "watched_ns", idle->watched_ns);
    pc_json_integer(json, "cpu_ns", idle->cpu_ns);
    pc_json_bool(json, "cpu_met", idle->cpu_met);
    pc_json_end_object(json);
}

void pc_report_json(const struct pc_plan *plan, const struct pc_results *results)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_string(&json, "backend", results->backend);
    pc_json_string(&json, "cpu", results->cpu);
    pc_json_string(&json, "kernel", results->system.release);
    pc_json_integer(&json, "cores", results->has_two_cores ? 2 : 1);
    pc_json_number(&json, "load_before", results->load);
    pc_json_integer(&json, "rounds", plan->rounds);
    pc_json_number(&json, "clock_ns", pc_clock_cost_ns());

    pc_json_begin_array(&json, "rows");
    for (size_t i = 0; i < results->row_count; i++)
        write_row(&json, &results->rows[i]);
    pc_json_end_array(&json);

    pc_json_begin_array(&json, "targets");
    for (size_t i = 0; i < results->target_count; i++)
        write_target(&json, &results->targets[i]);
    pc_json_end_array(&json);

    write_idle(&json, &results->idle);
    pc_json_end_object(&json);
}
