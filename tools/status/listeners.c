#include "status/listeners.h"

#include "common/memory.h"
#include "common/strings.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Columns of /proc/net/tcp. */
#define ADDRESS_COLUMN 1
#define STATE_COLUMN   3
#define INODE_COLUMN   9

static const struct in6_addr any_ipv4 = {{{[10] = 0xff, 0xff}}};
static const struct in6_addr loopback_ipv4 = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}};

struct row {
    struct in6_addr address;
    uint16_t port;
    uint64_t inode;
    pid_t owner; /* 0 if it is not the server's */
};

/* All that listens in one network namespace. */
struct table {
    struct row *rows;
    size_t count;
};

static bool is_same(const struct in6_addr *left, const struct in6_addr *right)
{
    return IN6_ARE_ADDR_EQUAL(left, right);
}

static bool is_wildcard(const struct in6_addr *address)
{
    return is_same(address, &in6addr_any) || is_same(address, &any_ipv4);
}

/* The kernel prints each four bytes of an address as a number. */
static bool parse_row(char *line, struct row *row)
{
    char *columns[INODE_COLUMN + 1];

    for (size_t i = 0; i < PC_COUNT(columns); i++)
        if ((columns[i] = strtok(i == 0 ? line : NULL, " ")) == NULL)
            return false;
    const char *address = columns[ADDRESS_COLUMN];
    size_t digits = strcspn(address, ":");
    if (strtoul(columns[STATE_COLUMN], NULL, 16) != TCP_LISTEN || (digits != 8 && digits != 32))
        return false;
    *row = (struct row){.address = any_ipv4,
                        .port = (uint16_t)strtoul(address + digits + 1, NULL, 16),
                        .inode = strtoull(columns[INODE_COLUMN], NULL, 10)};
    for (size_t i = 4 - digits / 8; i < 4; i++, address += 8) {
        char word[9] = "";
        row->address.s6_addr32[i] = (uint32_t)strtoul(memcpy(word, address, 8), NULL, 16);
    }
    return true;
}

static struct table read_table(pid_t pid)
{
    struct table table = {0};
    char line[512];
    struct row row;

    for (int is_ipv6 = 0; is_ipv6 <= 1; is_ipv6++) {
        FILE *file = fopen(pc_format("/proc/%d/net/tcp%s", pid, is_ipv6 ? "6" : ""), "re");
        if (file == NULL)
            continue;
        while (fgets(line, sizeof line, file) != NULL) {
            if (!parse_row(line, &row))
                continue;
            table.rows = pc_resize(table.rows, table.count + 1, sizeof row);
            table.rows[table.count++] = row;
        }
        fclose(file);
    }
    return table;
}

static void mark_sockets_of(pid_t pid, const struct table *table)
{
    DIR *folder = opendir(pc_format("/proc/%d/fd", pid));

    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char name[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, name, sizeof name - 1) < 0 ||
            !pc_starts_with(name, "socket:["))
            continue;
        uint64_t inode = strtoull(strchr(name, '[') + 1, NULL, 10);
        for (size_t i = 0; i < table->count; i++)
            if (table->rows[i].inode == inode && table->rows[i].owner == 0)
                table->rows[i].owner = pid;
    }
    closedir(folder);
}

bool pc_works_for(pid_t child, pid_t parent)
{
    struct table table = read_table(child);
    bool is_found = false;
    size_t count = 0;

    mark_sockets_of(child, &table);
    for (size_t i = 0; i < table.count; i++)
        if (table.rows[i].owner != 0)
            table.rows[count++] = (struct row){.inode = table.rows[i].inode};
    if (count != 0)
        table.count = count;
    mark_sockets_of(parent, &table);
    for (size_t i = 0; i < table.count; i++)
        is_found |= table.rows[i].owner != 0;
    free(table.rows);
    return is_found;
}

static int open_network(pid_t pid)
{
    return open(pc_format("/proc/%d/ns/net", pid), O_RDONLY | O_CLOEXEC);
}

/* Gives the way back, for leave(). */
static bool enter(int network, int *own)
{
    *own = network >= 0 ? open_network(getpid()) : -1;
    if (network < 0 || (*own >= 0 && setns(network, CLONE_NEWNET) == 0))
        return true;
    if (*own >= 0)
        close(*own);
    return false;
}

static void leave(int own)
{
    if (own >= 0 && (setns(own, CLONE_NEWNET) != 0 || close(own) != 0))
        err(PC_EXIT_NO_VERDICT, "cannot return from the server's network namespace");
}

static struct in6_addr mapped(const struct sockaddr *name)
{
    struct in6_addr address = any_ipv4;

    if (name->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)name)->sin6_addr;
    address.s6_addr32[3] = ((const struct sockaddr_in *)name)->sin_addr.s_addr;
    return address;
}

/* A server can bind an address that another machine has, as one of a fail-over pair does. */
static bool is_local(const struct in6_addr *address)
{
    bool is_found = IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET;
    struct ifaddrs *all;

    if (is_found || IN6_IS_ADDR_LINKLOCAL(address) || getifaddrs(&all) != 0)
        return is_found;
    for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
        int family = each->ifa_addr != NULL ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET || family == AF_INET6) {
            struct in6_addr own = mapped(each->ifa_addr);
            is_found |= is_same(&own, address);
        }
    }
    freeifaddrs(all);
    return is_found;
}

/* Whether another program's socket could take a connection that is meant for `own`. */
static bool has_rival(const struct table *table, const struct row *own,
                      const struct in6_addr *target)
{
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        bool is_as_wide = is_same(&row->address, &own->address) ||
                          (is_wildcard(&own->address) && is_same(&row->address, &any_ipv4) &&
                           IN6_IS_ADDR_V4MAPPED(target));
        if (row->owner == 0 && row->port == own->port &&
            (is_as_wide || is_same(&row->address, target)))
            return true;
    }
    return false;
}

static const char *name_address(const struct row *row)
{
    char text[INET6_ADDRSTRLEN];

    if (IN6_IS_ADDR_V4MAPPED(&row->address))
        return pc_format("%s:%u", inet_ntop(AF_INET, &row->address.s6_addr32[3], text, sizeof text),
                         row->port);
    return pc_format("[%s]:%u", inet_ntop(AF_INET6, &row->address, text, sizeof text), row->port);
}

static void choose_target(struct pc_listener *listener, const struct table *table,
                          const struct row *row)
{
    int own;

    if (!enter(listener->network, &own)) {
        listener->why_not_try = "it is in another network namespace; run this as root";
        return;
    }
    listener->target = row->address;
    if (is_wildcard(&row->address))
        listener->target = is_same(&row->address, &in6addr_any) && is_local(&in6addr_loopback)
                               ? in6addr_loopback
                               : loopback_ipv4;
    if (!is_local(&listener->target))
        listener->why_not_try = "this machine does not have that address, or it is link-local";
    else if (has_rival(table, row, &listener->target))
        listener->why_not_try = "another program listens there too";
    leave(own);
}

/* Workers may each have a socket of their own for one address. */
static bool is_repeated(const struct table *table, const struct row *row)
{
    for (const struct row *other = table->rows; other < row; other++)
        if (other->owner != 0 && other->port == row->port &&
            is_same(&other->address, &row->address))
            return true;
    return false;
}

static struct pc_listener **add_listeners(struct pc_listener **place, const struct pc_pids *pids,
                                          pid_t member, int network)
{
    struct table table = read_table(member);

    for (size_t i = 0; i < pids->count; i++)
        mark_sockets_of(pids->all[i], &table);
    for (const struct row *row = table.rows; row < table.rows + table.count; row++) {
        if (row->owner == 0 || is_repeated(&table, row))
            continue;
        *place = pc_resize(NULL, 1, sizeof **place);
        **place = (struct pc_listener){.owner = row->owner,
                                       .network = network,
                                       .port = row->port,
                                       .address = name_address(row)};
        choose_target(*place, &table, row);
        place = &(*place)->next;
    }
    free(table.rows);
    return place;
}

static ino_t network_of(pid_t pid)
{
    struct stat file;

    return stat(pc_format("/proc/%d/ns/net", pid), &file) == 0 ? file.st_ino : 0;
}

/* A server in a namespace of its own may have been handed a socket from ours. */
struct pc_listener *pc_find_listeners(const struct pc_pids *pids)
{
    struct pc_listener *first = NULL, **place = add_listeners(&first, pids, getpid(), -1);
    ino_t *done = pc_resize(NULL, pids->count + 1, sizeof *done);
    size_t count = 1;

    done[0] = network_of(getpid());
    for (size_t i = 0; i < pids->count; i++) {
        size_t known = 0;
        done[count] = network_of(pids->all[i]);
        while (done[known] != done[count])
            known++;
        int network = known == count && done[count] != 0 ? open_network(pids->all[i]) : -1;
        if (network >= 0) {
            place = add_listeners(place, pids, pids->all[i], network);
            count++;
        }
    }
    free(done);
    return first;
}

int pc_listener_connect(const struct pc_listener *listener)
{
    const struct in6_addr *target = &listener->target;
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(listener->port), .sin6_addr = *target};
    struct sockaddr_in ipv4 = {AF_INET, htons(listener->port), .sin_addr = {target->s6_addr32[3]}};
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(target);
    int own;

    if (!enter(listener->network, &own))
        return -1;
    int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    leave(own);
    if (fd < 0 ||
        (is_ipv4 ? connect(fd, &ipv4, sizeof ipv4) : connect(fd, &ipv6, sizeof ipv6)) == 0 ||
        errno == EINPROGRESS)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}
