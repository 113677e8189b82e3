/* Decides what becomes of each process's session keys, from its record and the code that it maps.
 */
#include "base/maps.h"
#include "common/memory.h"
#include "common/other_tls.h"
#include "common/strings.h"
#include "status/status.h"

#include <elf.h>
#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>

#define PROVIDER_NAME "privcall-sessions.so"
#define DELETED       " (deleted)"
#define MAX_CODE_SIZE ((size_t)1 << 30)

struct tls_code {
    pid_t pid;
    uint64_t program; /* the inode of the last program or library */
    bool has_libssl;
    const char *other; /* the path of a file with another TLS, or NULL */
};

static size_t read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    ssize_t count = process_vm_readv(pid, &(struct iovec){bytes, size}, 1,
                                     &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);

    return count > 0 ? (size_t)count : 0;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* This reads memory, since the file may have been replaced, or be in another container. */
static bool has_other_tls(pid_t pid, const struct pc_maps_entry *entry, const char *path)
{
    static void *cleared; /* workers map the same files as their master */
    char *id = pc_format("%" PRIu64 " %" PRIu64 " %s", entry->inode, entry->offset, path);
    size_t size = MIN(entry->end - entry->start, MAX_CODE_SIZE);
    bool has_it = false;

    if (tfind(id, &cleared, compare_texts) == NULL) {
        void *bytes = pc_resize(NULL, size, 1);
        size_t count = read_memory(pid, entry->start, bytes, size);
        has_it = pc_has_other_tls(path, bytes, count);
        free(bytes);
        if (!has_it && count == size && tsearch(id, &cleared, compare_texts) != NULL)
            return false;
    }
    free(id);
    return has_it;
}

static int visit_mapping(const struct pc_maps_entry *entry, void *context)
{
    struct tls_code *code = context;
    char magic[SELFMAG] = {0};

    /* A vault on pkey is in a memfd, and it and its provider know the labels of TLS too. */
    if (entry->name[0] != '/' || entry->is_shared || pc_starts_with(entry->name, "/memfd:") ||
        (entry->protection & (PROT_READ | PROT_WRITE)) != PROT_READ)
        return 0;
    if (entry->offset == 0 && read_memory(code->pid, entry->start, magic, SELFMAG) == SELFMAG &&
        memcmp(magic, ELFMAG, SELFMAG) == 0)
        code->program = entry->inode;
    if (entry->inode != code->program)
        return 0;
    size_t size = strlen(entry->name) - (pc_ends_with(entry->name, DELETED) ? strlen(DELETED) : 0);
    char *path = pc_format("%.*s", (int)size, entry->name);
    code->has_libssl |= pc_is_supported_libssl(path);
    if (code->other == NULL && strcmp(basename(path), PROVIDER_NAME) != 0 &&
        has_other_tls(code->pid, entry, path))
        code->other = path;
    else
        free(path);
    return 0;
}

static const struct pc_session_record *find_record(pid_t pid)
{
    const struct pc_seen_sessions *seen = pc_seen.sessions;

    while (seen != NULL && seen->pid != pid)
        seen = seen->next;
    return seen != NULL ? &seen->record : NULL;
}

static struct pc_session_keys without_vault(enum pc_sessions_state state, const char *cause)
{
    return (struct pc_session_keys){.state = state, .cause = cause};
}

static struct pc_session_keys check_process(pid_t pid)
{
    const struct pc_session_record *record = find_record(pid);
    uint32_t phase = record != NULL ? record->phase : PC_SESSIONS_LOADED;
    struct tls_code code = {.pid = pid};

    if (phase == PC_SESSIONS_REFUSED)
        return without_vault(PC_TLS_REFUSED, record->cause);
    if (pc_maps_for_each(pc_format("/proc/%d/maps", pid), visit_mapping, &code) != 0 &&
        pc_parent_of(pid) != 0)
        pc_seen.gap = "a list of mappings cannot be read; run this as root";
    if (record == NULL && code.has_libssl)
        return without_vault(PC_TLS_NOT_IN_FORCE, "it has not loaded the provider");
    if (phase != PC_SESSIONS_IN_VAULT && code.other != NULL)
        return without_vault(code.has_libssl ? PC_TLS_MIXED : PC_TLS_NOT_IN_FORCE,
                             pc_format("it has other TLS code, in %s", code.other));
    if (phase != PC_SESSIONS_IN_VAULT)
        return without_vault(PC_TLS_NOT_STARTED, "it has not started TLS");
    if (!pc_is_among(record->backend, "process pkey"))
        return without_vault(PC_TLS_NOT_IN_FORCE, "its vault is a debug build");
    return (struct pc_session_keys){
        .state = code.other != NULL ? PC_TLS_MIXED : PC_TLS_PROTECTED,
        .backend = record->backend,
        .cause = code.other != NULL ? pc_format("it has other TLS code, in %s", code.other) : NULL,
        .exchanges = record->exchanges,
    };
}

/* If one process was asked, all are held to it, since a child may have lost the environment. */
void pc_check_sessions(struct pc_server *server)
{
    const struct pc_search *search = &server->search;

    server->sessions = pc_resize(NULL, search->count + 1, sizeof *server->sessions);
    for (size_t i = 0; i < search->count; i++)
        server->sessions[i] = pc_seen.wants_sessions && search->processes[i].state == PC_SEARCHED
                                  ? check_process(search->processes[i].pid)
                                  : without_vault(PC_TLS_NOT_ASKED, NULL);
}

ssize_t pc_find_sessions(const struct pc_server *server, enum pc_sessions_state state)
{
    for (size_t i = 0; i < server->search.count; i++)
        if (server->sessions[i].state == state)
            return (ssize_t)i;
    return -1;
}
