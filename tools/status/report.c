/* Prints the evidence and the verdict. Names and paths come from the server, and no secret does. */
#include "common/json.h"
#include "common/strings.h"
#include "keys/service/registry.h"
#include "status/status.h"

#include <inttypes.h>
#include <stdarg.h>

static const struct {
    const char *word, *heading;
} results[] = {
    [PC_PROTECTED] = {"protected", "Protected"},
    [PC_NOT_PROTECTED] = {"unprotected", "NOT PROTECTED"},
    [PC_CANNOT_TELL] = {"unknown", "CANNOT TELL"},
};

static const struct {
    const char *word, *text;
} answers[] = {
    [PC_ANSWER_NOT_TRIED] = {"not-tried", "not tried"},
    [PC_ANSWER_SILENT] = {"silent", "no answer"},
    [PC_ANSWER_NO_TLS] = {"no-tls", "no TLS"},
    [PC_ANSWER_REFUSED] = {"refused", "refuses a handshake that names no site"},
    [PC_ANSWER_BROKEN] = {"broken", "TLS FAILS"},
    [PC_ANSWER_SIGNED] = {"signed", "signs"},
};

static const char *const states[] = {
    [PC_ENDED] = "ended",
    [PC_SEARCHED] = "searched",
    [PC_UNREADABLE] = "unreadable",
    [PC_VAULT] = "vault",
};

static const struct {
    const char *word, *text;
} sessions_states[] = {
    [PC_TLS_NOT_ASKED] = {"not-asked", "not asked for"},
    [PC_TLS_NOT_STARTED] = {"no-tls", "none"},
    [PC_TLS_PROTECTED] = {"protected", "protected"},
    [PC_TLS_MIXED] = {"mixed", "ONLY PARTLY PROTECTED"},
    [PC_TLS_NOT_IN_FORCE] = {"not-in-force", "NOT PROTECTED"},
    [PC_TLS_REFUSED] = {"refused", "EVERY HANDSHAKE IS REFUSED"},
};

/* Only ASCII, since terminals obey some other characters too. */
PC_PRINTF(1) static void print_line(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    for (int i = 0; i < size; i++)
        putchar(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    putchar('\n');
    if (size >= 0)
        free(text);
}

static void print_link(const struct pc_seen_link *link)
{
    char id[PC_ID_TEXT_SIZE];

    pc_id_format(link->id, id);
    print_line("Linked     %s (uses: %" PRIu64 ")", pc_name_key(link->key), link->uses);
    if (link->is_service)
        print_line("           link %s of the service at %s", id, link->path);
    else
        print_line("           from the file %s", link->path);
    if (link->fault != PC_KEY_OK)
        print_line("           DOES NOT WORK: %s", pc_reason_texts[link->fault]);
    if (link->reader != NULL) {
        print_line("           The server's user, %s, can read that file, and so could an "
                   "intruder's code.",
                   link->reader);
        print_line("           A link from `privcall key link --service` prevents that.");
    }
}

static void print_handshake(const struct pc_handshake *handshake)
{
    const char *more = "";

    if (handshake->key != NULL)
        more = pc_format(" with %s%s", pc_name_key(handshake->key),
                         handshake->key->is_linked ? "" : ", which is NOT LINKED");
    else if (handshake->answer == PC_ANSWER_NOT_TRIED)
        more = pc_format(": %s", handshake->why_not_tried);
    print_line("Port       %s: %s%s", handshake->listener->address, answers[handshake->answer].text,
               more);
}

static void print_memory(const struct pc_search *search)
{
    size_t counts[PC_VAULT + 1] = {0};
    uint64_t bytes = 0;

    for (size_t i = 0; i < search->count; i++) {
        const struct pc_searched_process *process = &search->processes[i];
        counts[process->state]++;
        bytes += process->bytes;
        if (process->state == PC_UNREADABLE)
            print_line("Memory     %d (%s) CANNOT BE READ: %s", process->pid, process->name,
                       process->reason);
        for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next)
            if (pc_pids_has(&key->holders, process->pid))
                print_line("Memory     %d (%s) HOLDS %s", process->pid, process->name,
                           pc_name_key(key));
    }
    if (counts[PC_SEARCHED] != 0)
        print_line("Memory     searched %.0f MiB (processes: %zu, vaults left out: %zu)",
                   (double)bytes / (1 << 20), counts[PC_SEARCHED], counts[PC_VAULT]);
}

static void print_sessions(const struct pc_server *server)
{
    bool is_known = false;

    for (size_t i = 0; i < server->search.count; i++) {
        const struct pc_searched_process *process = &server->search.processes[i];
        const struct pc_session_keys *sessions = &server->sessions[i];
        is_known |= process->state == PC_SEARCHED;
        if (sessions->state == PC_TLS_NOT_ASKED)
            continue;
        print_line("Sessions   %d (%s): %s%s", process->pid, process->name,
                   sessions_states[sessions->state].text,
                   sessions->cause != NULL ? pc_format(": %s", sessions->cause)
                                           : pc_format(" on %s (key exchanges: %" PRIu64 ")",
                                                       sessions->backend, sessions->exchanges));
    }
    if (is_known && !pc_seen.wants_sessions)
        print_line("Sessions   not protected: not started with `privcall run --session-keys`");
}

void pc_print_status(const struct pc_server *server, struct pc_judgement verdict)
{
    for (const struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next)
        print_link(link);
    for (const struct pc_handshake *each = server->handshakes; each != NULL; each = each->next)
        print_handshake(each);
    print_sessions(server);
    print_memory(&server->search);
    print_line("%s. %s", results[verdict.result].heading, verdict.cause);
    if (verdict.next_step != NULL)
        print_line("%s", verdict.next_step);
}

static void write_key(struct pc_json *json, const struct pc_seen_key *key)
{
    pc_json_string(json, "kind", key != NULL ? key->kind : NULL);
    pc_json_string(json, "name", key != NULL ? key->name : NULL);
    pc_json_bool(json, "linked", key != NULL && key->is_linked);
}

static void write_pids(struct pc_json *json, const struct pc_pids *pids)
{
    pc_json_begin_array(json, "pids");
    for (size_t i = 0; i < pids->count; i++)
        pc_json_integer(json, NULL, pids->all[i]);
    pc_json_end_array(json);
}

static void write_links(struct pc_json *json)
{
    pc_json_begin_array(json, "links");
    for (const struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next) {
        char id[PC_ID_TEXT_SIZE];
        pc_id_format(link->id, id);
        pc_json_begin_object(json, NULL);
        write_key(json, link->key);
        pc_json_string(json, "file", link->is_service ? NULL : link->path);
        pc_json_string(json, "readable_by", link->reader);
        pc_json_string(json, "service", link->is_service ? link->path : NULL);
        pc_json_string(json, "id", link->is_service ? id : NULL);
        pc_json_bool(json, "presented", link->key->is_presented);
        pc_json_integer(json, "uses", (int64_t)link->uses);
        pc_json_string(json, "fault",
                       link->fault != PC_KEY_OK ? pc_reason_texts[link->fault] : NULL);
        write_pids(json, &link->processes);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
}

static void write_sessions(struct pc_json *json, const struct pc_session_keys *sessions)
{
    pc_json_begin_object(json, "session_keys");
    pc_json_string(json, "result", sessions_states[sessions->state].word);
    pc_json_string(json, "backend", sessions->backend);
    pc_json_string(json, "cause", sessions->cause);
    pc_json_integer(json, "exchanges", (int64_t)sessions->exchanges);
    pc_json_end_object(json);
}

static void write_memory(struct pc_json *json, const struct pc_server *server)
{
    const struct pc_search *search = &server->search;

    pc_json_begin_array(json, "keys_in_memory");
    for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next) {
        if (key->holders.count == 0)
            continue;
        pc_json_begin_object(json, NULL);
        write_key(json, key);
        write_pids(json, &key->holders);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
    pc_json_begin_array(json, "processes");
    for (size_t i = 0; i < search->count; i++) {
        pc_json_begin_object(json, NULL);
        pc_json_integer(json, "pid", search->processes[i].pid);
        pc_json_string(json, "name", search->processes[i].name);
        pc_json_string(json, "result", states[search->processes[i].state]);
        pc_json_integer(json, "bytes", (int64_t)search->processes[i].bytes);
        if (search->processes[i].state == PC_SEARCHED)
            write_sessions(json, &server->sessions[i]);
        else
            pc_json_string(json, "session_keys", NULL);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
}

void pc_print_status_json(const struct pc_server *server, struct pc_judgement verdict)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_string(&json, "result", results[verdict.result].word);
    pc_json_string(&json, "cause", verdict.cause);
    pc_json_string(&json, "next_step", verdict.next_step);
    write_links(&json);
    pc_json_begin_array(&json, "ports");
    for (const struct pc_handshake *each = server->handshakes; each != NULL; each = each->next) {
        pc_json_begin_object(&json, NULL);
        pc_json_string(&json, "address", each->listener->address);
        pc_json_string(&json, "result", answers[each->answer].word);
        write_key(&json, each->key);
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    write_memory(&json, server);
    pc_json_end_object(&json);
}
