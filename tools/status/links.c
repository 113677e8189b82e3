/* Checks what a server's links lead to. It opens no key file, and sends a service no request. */
#include "common/files.h"
#include "common/memory.h"
#include "common/strings.h"
#include "keys/client/service_socket.h"
#include "keys/service/registry.h"
#include "status/status.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct identity {
    uid_t user;
    gid_t group;
    gid_t *groups;
    size_t group_count;
};

static bool read_identity(pid_t pid, struct identity *identity)
{
    FILE *file = fopen(pc_format("/proc/%d/status", pid), "re");
    char *line = NULL, *end;
    size_t room = 0;

    *identity = (struct identity){.user = (uid_t)-1};
    if (file == NULL)
        return false;
    while (getline(&line, &room, file) > 0) {
        const char *rest = line + strcspn(line, "\t");
        if (pc_starts_with(line, "Uid:"))
            identity->user = (uid_t)strtoul(rest, NULL, 10);
        if (pc_starts_with(line, "Gid:"))
            identity->group = (gid_t)strtoul(rest, NULL, 10);
        for (gid_t group; pc_starts_with(line, "Groups:") &&
                          (group = (gid_t)strtoul(rest, &end, 10), end != rest);
             rest = end) {
            identity->groups = pc_resize(identity->groups, identity->group_count + 1, sizeof group);
            identity->groups[identity->group_count++] = group;
        }
    }
    free(line);
    fclose(file);
    return identity->user != (uid_t)-1;
}

/* The kernel's own answer takes in every folder on the way, and access control lists. */
static bool can_read(const struct identity *identity, pid_t pid, const char *path)
{
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit((geteuid() == 0 && (chroot(pc_format("/proc/%d/root", pid)) != 0 ||
                                  setgroups(identity->group_count, identity->groups) != 0 ||
                                  setgid(identity->group) != 0 || setuid(identity->user) != 0)) ||
              access(path, R_OK) != 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* A master that runs as root reads keys by design, so root counts only if there is no worker. */
static const char *find_reader(const struct pc_seen_link *link, const struct pc_search *search)
{
    uid_t tried = 0;

    for (size_t i = 0; i < search->count; i++) {
        struct identity identity;
        pid_t pid = search->processes[i].pid;
        if (search->processes[i].state != PC_SEARCHED || !pc_pids_has(&link->processes, pid) ||
            !read_identity(pid, &identity))
            continue;
        bool is_new = identity.user != 0 && identity.user != tried;
        bool is_reader = is_new && can_read(&identity, pid, link->path);
        free(identity.groups);
        tried = is_new ? identity.user : tried;
        if (is_reader) {
            const struct passwd *entry = getpwuid(identity.user);
            return entry != NULL ? pc_format("%s", entry->pw_name) : pc_format("%u", identity.user);
        }
    }
    return tried == 0 ? "root" : NULL;
}

/* A server in a container may have a service of its own, at the same path as ours. */
static bool is_elsewhere(const struct pc_seen_link *link)
{
    struct stat theirs, ours;

    return stat(pc_format("/proc/%d/root%s", link->processes.all[0], link->path), &theirs) == 0 &&
           (stat(link->path, &ours) != 0 || ours.st_dev != theirs.st_dev ||
            ours.st_ino != theirs.st_ino);
}

static void check_service(struct pc_seen_link *link)
{
    struct pc_service_address address = {.user = link->service_user};
    struct pc_service_socket *connection;
    struct pc_failure failure;
    char entry[PC_ID_PATH_SIZE];

    if (strlen(link->path) >= sizeof address.path || is_elsewhere(link)) {
        link->doubt = "its service is in another container; run this there";
        return;
    }
    memcpy(address.path, link->path, strlen(link->path));
    bool is_the_machines = strcmp(link->path, PC_MACHINE_SOCKET) == 0;
    const char *registry = is_the_machines ? PC_MACHINE_REGISTRY : pc_folder_of(link->path);
    if (pc_service_socket_open(&address, &connection, &failure) == 0)
        pc_service_socket_close(connection);
    else if (failure.reason == PC_KEY_SERVICE_DOWN || failure.reason == PC_KEY_SERVICE_IMPOSTOR)
        link->fault = failure.reason;
    else
        link->doubt = pc_reason_texts[failure.reason];
    if (access(pc_id_path(registry, link->id, entry), F_OK) == 0)
        return;
    if (errno == ENOENT && access(registry, F_OK) == 0)
        link->fault = PC_KEY_LINK_UNKNOWN;
    else
        link->doubt = "its service's registry cannot be read; run this as root, beside the service";
}

void pc_check_links(const struct pc_search *search)
{
    for (struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next)
        if (link->is_service)
            check_service(link);
        else
            link->reader = find_reader(link, search);
}
