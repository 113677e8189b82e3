/* Weighs the evidence. A server passes only on positive proof, and never for lack of a finding. */
#include "common/strings.h"
#include "status/status.h"

#define SEE_LOG    "See the server's log for the cause."
#define SPLIT_FILE "Keep the certificate and the key in separate files, and restart the server."
#define USE_A_LINK "Name a link from `privcall key link` in place of each key file."
#define RUN_DIRECTLY                                                                               \
    "Only OpenSSL 3 or later can be protected, in a program that reads OPENSSL_CONF and keeps "    \
    "the "                                                                                         \
    "environment of `privcall run --session-keys`."
#define RESTART                                                                                    \
    "Keep keys out of the certificates' files, and restart the server. A reload leaves old keys "  \
    "in freed memory."

const char *pc_name_key(const struct pc_seen_key *key)
{
    if (key->name != NULL)
        return pc_format("the %s key of %s", key->kind, key->name);
    return pc_format("an unnamed %s key", key->kind);
}

static struct pc_judgement fail(const char *cause, const char *next_step)
{
    return (struct pc_judgement){PC_NOT_PROTECTED, cause, next_step};
}

static struct pc_judgement cannot_tell(const char *cause, const char *next_step)
{
    return (struct pc_judgement){PC_CANNOT_TELL, cause, next_step};
}

static const struct pc_handshake *find_answer(const struct pc_server *server,
                                              enum pc_port_answer answer)
{
    const struct pc_handshake *handshake = server->handshakes;

    while (handshake != NULL && handshake->answer != answer)
        handshake = handshake->next;
    return handshake;
}

/* Each judge gives a verdict with no cause if it has no objection. */
static struct pc_judgement judge_files(const struct pc_server *server)
{
    (void)server;
    for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next)
        if (key->is_linked && key->mixed_file != NULL)
            return fail(
                pc_format("The server names %s, which holds a private key beside the certificate.",
                          key->mixed_file),
                SPLIT_FILE);
    return (struct pc_judgement){0};
}

static struct pc_judgement judge_memory(const struct pc_server *server)
{
    (void)server;
    for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next) {
        if (key->holders.count == 0)
            continue;
        const char *cause =
            pc_format("Process %d has %s in its memory.", key->holders.all[0], pc_name_key(key));
        return fail(cause, key->is_linked ? RESTART : USE_A_LINK " " RESTART);
    }
    return (struct pc_judgement){0};
}

/* What a program has read stays in freed memory, in pieces that no search can be sure to know. */
static struct pc_judgement judge_history(const struct pc_server *server)
{
    (void)server;
    if (pc_seen.plain_reader != 0 && pc_seen.links != NULL)
        return fail(pc_format("Process %d has read a plain private key since it started.",
                              pc_seen.plain_reader),
                    USE_A_LINK " " RESTART);
    return (struct pc_judgement){0};
}

static const char *blame_sessions(const struct pc_server *server, ssize_t index,
                                  const char *verdict)
{
    return pc_format("Process %d %s: %s.", server->search.processes[index].pid, verdict,
                     server->sessions[index].cause);
}

static struct pc_judgement judge_sessions(const struct pc_server *server)
{
    ssize_t refusing = pc_find_sessions(server, PC_TLS_REFUSED);
    ssize_t exposed = pc_find_sessions(server, PC_TLS_NOT_IN_FORCE);

    if (refusing >= 0)
        return fail(blame_sessions(server, refusing, "refuses every handshake"),
                    "Remove the cause, and restart the server.");
    if (exposed >= 0)
        return fail(blame_sessions(server, exposed, "does not protect its session keys"),
                    RUN_DIRECTLY);
    return (struct pc_judgement){0};
}

static bool has_protected_a_session(const struct pc_server *server)
{
    for (size_t i = 0; i < server->search.count; i++)
        if (server->sessions[i].state == PC_TLS_PROTECTED && server->sessions[i].exchanges > 0)
            return true;
    return false;
}

/* A client may well have no key of its own. */
static bool has_only_session_keys(const struct pc_server *server)
{
    return pc_seen.wants_sessions && pc_seen.links == NULL && pc_seen.plain_reader == 0 &&
           server->handshakes == NULL;
}

/* This may only take a pass away, so that session keys never hide a finding about other keys. */
static struct pc_judgement confirm_sessions(const struct pc_server *server, const char *pass)
{
    ssize_t mixed = pc_find_sessions(server, PC_TLS_MIXED);

    if (mixed >= 0)
        return cannot_tell(blame_sessions(server, mixed, "may not protect all its session keys"),
                           "Check that the program makes no connection with that code.");
    if (!has_protected_a_session(server))
        return cannot_tell("Session keys were asked for, but no handshake has used their vault.",
                           "Have the program make a TLS connection, and try again.");
    return (struct pc_judgement){.cause = pc_format("%s Its session keys are in a vault.", pass)};
}

static const char *mend(enum pc_reason fault)
{
    if (fault == PC_KEY_LOST)
        return "Reload the server.";
    if (fault == PC_KEY_LINK_UNKNOWN)
        return "Make a new link with `privcall key link --service`, and reload the server.";
    return "See the key service's log for why it is not running.";
}

static struct pc_judgement judge_faults(const struct pc_server *server)
{
    const struct pc_handshake *broken = find_answer(server, PC_ANSWER_BROKEN);

    for (const struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next)
        if (link->fault != PC_KEY_OK)
            return fail(pc_format("The link to %s does not work: %s.", pc_name_key(link->key),
                                  pc_reason_texts[link->fault]),
                        mend(link->fault));
    if (broken != NULL && broken->key != NULL)
        return fail(pc_format("At %s the server presents %s, and then fails to sign with it.",
                              broken->listener->address, pc_name_key(broken->key)),
                    SEE_LOG);
    if (broken != NULL)
        return fail(pc_format("TLS is off at %s: the server says that it is not available.",
                              broken->listener->address),
                    "See the server's log for why its key did not load.");
    return (struct pc_judgement){0};
}

static struct pc_judgement judge_gaps(const struct pc_server *server)
{
    const struct pc_handshake *silent = find_answer(server, PC_ANSWER_SILENT);
    const struct pc_search *search = &server->search;
    bool has_program = false;

    for (size_t i = 0; i < search->count; i++) {
        const struct pc_searched_process *process = &search->processes[i];
        has_program |= process->state == PC_SEARCHED && (server->unit != NULL || i == 0);
        if (process->state == PC_UNREADABLE)
            return cannot_tell(
                pc_format("Process %d could not be searched, and may hold a key.", process->pid),
                pc_format("Remove the cause: %s.", process->reason));
    }
    if (!has_program && search->count != 0 && search->processes[0].state == PC_VAULT)
        return cannot_tell("That process is a vault.", "Name the server that uses it.");
    if (!has_program)
        return cannot_tell("No such server is running.", "Start it, or check its name or its id.");
    if (pc_seen.gap != NULL)
        return cannot_tell("The search of the server's memory is incomplete.",
                           pc_format("Remove the cause: %s.", pc_seen.gap));
    if (silent != NULL)
        return cannot_tell(
            pc_format("The server did not answer in time at %s.", silent->listener->address),
            "Check that it is not stopped or overloaded, and try again.");
    return (struct pc_judgement){0};
}

static struct pc_judgement judge_links(const struct pc_server *server)
{
    if (has_only_session_keys(server))
        return (struct pc_judgement){
            .cause = "The program listens on no TCP port, and no private key was found in it."};
    if (pc_seen.links == NULL)
        return fail(pc_seen.wants_sessions ? "The server uses no long-term key through a vault."
                                           : "The server uses no key through a vault.",
                    find_answer(server, PC_ANSWER_SIGNED) != NULL
                        ? USE_A_LINK " Then restart the server."
                        : "No TLS handshake with it worked. If its settings name a link, see its "
                          "log for why that did not load.");
    for (const struct pc_handshake *each = server->handshakes; each != NULL; each = each->next)
        if (each->key != NULL && !each->key->is_linked)
            return cannot_tell(
                pc_format("At %s the server presents %s, which is not linked and was not found.",
                          each->listener->address, pc_name_key(each->key)),
                "Link that key too. If another program has it, check that program.");
    for (const struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next) {
        if (link->key->mixed_target != NULL && !link->key->has_own_file)
            return cannot_tell(
                pc_format("The server may have read its certificate from the key's file, %s.",
                          link->path),
                SPLIT_FILE);
        if (link->doubt != NULL && !link->key->is_presented)
            return cannot_tell(
                pc_format("The link to %s could not be checked.", pc_name_key(link->key)),
                pc_format("Remove the cause: %s.", link->doubt));
    }
    return (struct pc_judgement){0};
}

static struct pc_judgement judge_use(const struct pc_server *server)
{
    const struct pc_handshake *first_signed = find_answer(server, PC_ANSWER_SIGNED);
    const struct pc_handshake *refused = find_answer(server, PC_ANSWER_REFUSED);
    const struct pc_handshake *untried = find_answer(server, PC_ANSWER_NOT_TRIED);
    const bool is_used = pc_has_used_a_link();

    if (first_signed != NULL && !is_used)
        return cannot_tell(
            pc_format("The handshake at %s did not use the server's link.",
                      first_signed->listener->address),
            "If the server passes connections on to another program, check that program.");
    if (first_signed != NULL)
        return (struct pc_judgement){.cause =
                                         "The server signs its handshakes through a vault, and "
                                         "no private key was found in its memory."};
    if (server->handshakes == NULL && is_used)
        return (struct pc_judgement){.cause =
                                         "The program listens on no TCP port. It has used a key "
                                         "through a vault, and none was found in its memory."};
    if (server->handshakes == NULL)
        return cannot_tell("The program listens on no TCP port, and has not used its linked key.",
                           "Have it use the key, and try again.");
    if (refused != NULL)
        return cannot_tell(
            pc_format("The server refused every handshake at %s.", refused->listener->address),
            SEE_LOG);
    if (untried != NULL)
        return cannot_tell(pc_format("No handshake was made at %s.", untried->listener->address),
                           pc_format("Remove the cause: %s.", untried->why_not_tried));
    if (is_used)
        return cannot_tell("The server has used a linked key, but no port of it answers in TLS.",
                           "Turn TLS on. If it starts TLS in some other way, or uses the key only "
                           "as a client, search it with `privcall audit --pid`.");
    return fail("The server has loaded a link, but no port of it answers in TLS.",
                "Turn TLS on in its settings.");
}

struct pc_judgement pc_judge(const struct pc_server *server)
{
    static struct pc_judgement (*const judges[])(const struct pc_server *) = {
        judge_files,  judge_memory, judge_history, judge_sessions,
        judge_faults, judge_gaps,   judge_links,   judge_use};
    struct pc_judgement verdict = cannot_tell(server->obstacle, server->remedy);

    for (size_t i = 0; verdict.cause == NULL; i++)
        verdict = judges[i](server);
    if (verdict.result == PC_PROTECTED && pc_seen.wants_sessions)
        return confirm_sessions(server, verdict.cause);
    return verdict;
}
