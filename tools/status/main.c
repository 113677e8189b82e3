/* `privcall status`: reads the command line, and gathers the evidence. */
#include "base/deadline.h"
#include "common/memory.h"
#include "common/options.h"
#include "common/progress.h"
#include "status/files.h"
#include "status/scan.h"
#include "status/status.h"
#include "status/suspects.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SECONDS          86400
#define GRACE_SECONDS        5
#define MAX_NAMED_HANDSHAKES 64

static const char usage[] =
    "usage: privcall status PID|UNIT [--time-limit SECONDS] [--json]\n"
    "\n"
    "Shows whether a running server's keys are protected. The server is the process\n"
    "PID with its descendants, or all the processes of a systemd unit. Run it as\n"
    "root. It stops no process, and prints no secret.\n"
    "\n"
    "It lists the keys that the server uses through a vault, and searches its memory\n"
    "for private keys. To see that TLS works, it connects to each TCP port on which\n"
    "the server listens, at an address of this machine, and makes a handshake.\n"
    "\n"
    "It also says whether each process's session keys are protected. If they were\n"
    "asked for with `privcall run --session-keys`, they must be for it to pass.\n"
    "\n"
    "Options:\n"
    "  --time-limit SECONDS  Give up after this long. The default is 60.\n"
    "  --json                Print one JSON object.\n"
    "  -h, --help            Print this help.\n"
    "\n"
    "Exit status:\n"
    "  0  The server is shown to be protected.\n"
    "  1  It is shown not to be, or its TLS does not work.\n"
    "  2  There is no telling, or the command line is wrong.\n"
    "\n"
    "Example:\n"
    "  sudo privcall status nginx\n"
    "  sudo privcall status \"$(cat /run/nginx.pid)\" --json\n";

static struct pc_server server = {
    .search = {.examine = pc_scan_piece, .overlap = PC_MAX_OVERLAP, .is_brief = true}};
static const char *control_group;

static bool is_number(const char *text)
{
    return text[strspn(text, "0123456789")] == '\0';
}

static long parse_number(const char *text, long max, const char *what)
{
    long number = strtol(text, NULL, 10);

    if (!is_number(text) || number < 1 || number > max)
        pc_stop_usage("%s is a number from 1 to %ld, not '%s'", what, max, pc_printable(text));
    return number;
}

static struct pc_pids list_processes(void)
{
    struct pc_pids pids = {0};

    if (control_group != NULL) {
        pc_add_control_group(&pids, control_group);
    } else {
        pc_pids_add(&pids, server.top);
        pc_pids_add_descendants(&pids);
    }
    return pids;
}

/* A worker alone proves nothing, since its master may hold a key that it does not. */
static void refuse_worker(void)
{
    pid_t parent = pc_parent_of(server.top);
    struct stat own, other;

    if (stat(pc_format("/proc/%d/exe", server.top), &own) == 0 &&
        stat(pc_format("/proc/%d/exe", parent), &other) == 0 && own.st_dev == other.st_dev &&
        own.st_ino == other.st_ino && pc_works_for(server.top, parent)) {
        server.obstacle =
            pc_format("Process %d is only a worker of process %d.", server.top, parent);
        server.remedy = pc_format("Run `privcall status %d`.", parent);
    }
}

static struct pc_handshake *keep(const struct pc_handshake *handshake)
{
    struct pc_handshake **place = &server.handshakes;

    while (*place != NULL)
        place = &(*place)->next;
    return *place = memcpy(pc_resize(NULL, 1, sizeof *handshake), handshake, sizeof *handshake);
}

/* A site that is not a port's default shows its key only to a client that names it. */
static void ask_for_sites(bool is_linked, uint64_t deadline_ns)
{
    unsigned count = 0;

    for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next) {
        if (key->is_linked != is_linked || key->name == NULL || key->is_authority)
            continue;
        for (const struct pc_handshake *port = server.handshakes;
             port != NULL && port->wanted == NULL && !key->is_presented; port = port->next) {
            struct pc_handshake named = {
                .listener = port->listener, .wanted = key, .preamble = port->preamble};
            if (port->answer < PC_ANSWER_REFUSED || count++ >= MAX_NAMED_HANDSHAKES)
                continue;
            pc_shake_hands(&named, deadline_ns);
            pc_hang_up(&named);
            if (named.key != NULL && named.key != port->key)
                keep(&named);
        }
    }
}

static void gather_evidence(uint64_t deadline_ns)
{
    struct pc_pids pids = list_processes();

    pc_progress(1, 3, "making handshakes");
    for (const struct pc_listener *each = pc_find_listeners(&pids); each != NULL; each = each->next)
        pc_shake_hands(keep(&(struct pc_handshake){.listener = each}), deadline_ns);

    /* The connections are still open, so this has the processes that were started for them. */
    pc_progress(2, 3, "reading memory");
    free(pids.all);
    pids = list_processes();
    server.search.deadline_ns = deadline_ns;
    pc_search_processes(&server.search, &pids);
    for (struct pc_handshake *each = server.handshakes; each != NULL; each = each->next)
        pc_hang_up(each);
    pc_read_certificate_files(deadline_ns);

    /* A server that takes one connection at a time was waiting for ours to end. */
    for (struct pc_handshake *each = server.handshakes; each != NULL; each = each->next) {
        if (each->answer == PC_ANSWER_SILENT && each != server.handshakes) {
            pc_shake_hands(each, deadline_ns);
            pc_hang_up(each);
        }
    }
    ask_for_sites(true, deadline_ns);
    ask_for_sites(false, deadline_ns);
    /* The counts were read before those handshakes, which may be the only ones that work. */
    if (pc_seen.links != NULL && !pc_has_used_a_link()) {
        struct pc_search again = {.examine = pc_scan_records,
                                  .overlap = PC_MAX_OVERLAP,
                                  .is_brief = true,
                                  .deadline_ns = deadline_ns};
        pc_search_processes(&again, &pids);
    }
    free(pids.all);
    pc_check_links(&server.search);
    pc_check_sessions(&server);

    pc_progress(3, 3, "trying what may be keys");
    pc_try_suspects(deadline_ns);
    pc_progress_erase();
}

/* A file that the server maps may be on a mount that never answers. */
static void give_up(int signal_number)
{
    static const char message[] = "privcall status: the time ran out; raise --time-limit\n";

    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(PC_EXIT_NO_VERDICT);
}

int main(int argc, char **argv)
{
    const char *time_limit = "60";
    struct pc_list operands = {0};
    bool json = false;
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"--time-limit", .value = &time_limit}, {"--json", .flag = &json}},
        .operands = &operands,
    };

    program_invocation_short_name = "privcall status";
    pc_out_of_memory_exit_code = PC_EXIT_NO_VERDICT;
    pc_read_command_line(&line, argc, argv);
    if (operands.count != 1 || operands.items[0][0] == '\0')
        pc_stop_usage("name one process id or one unit");
    unsigned seconds = (unsigned)parse_number(time_limit, MAX_SECONDS, "the time limit");
    uint64_t deadline_ns = pc_now_ns() + (uint64_t)seconds * PC_NS_PER_S;

    /* This process gets copies of the server's secrets. */
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) != 0)
        err(PC_EXIT_NO_VERDICT, "cannot turn core dumps off");
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would defeat waitpid */
    signal(SIGALRM, give_up);
    alarm(seconds + GRACE_SECONDS);

    if (is_number(operands.items[0])) {
        server.top = (pid_t)parse_number(operands.items[0], INT_MAX, "a process id");
        refuse_worker();
    } else {
        server.unit = operands.items[0];
        control_group = pc_find_control_group(&server);
    }
    if (server.obstacle == NULL)
        gather_evidence(deadline_ns);
    alarm(0);

    struct pc_judgement verdict = pc_judge(&server);
    (json ? pc_print_status_json : pc_print_status)(&server, verdict);
    pc_flush_output("report", PC_EXIT_NO_VERDICT);
    return (int)verdict.result;
}
