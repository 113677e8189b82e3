/* Installs the units from lib/privcall/systemd, and has systemctl start and stop them. */
#include "enable/units.h"

#include "common/commands.h"
#include "common/list.h"
#include "common/strings.h"
#include "enable/changes.h"
#include "keys/service/registry.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER  "/etc/systemd/system/"
#define SOCKET  "privcall.socket"
#define SERVICE "privcall.service"
#define HEADING "# Written by `privcall enable`. Make changes with `systemctl edit`.\n"
#define START   "\nExecStart="
/* The installed units name the libraries' folder of the Debian packages. */
#define USUAL_LIBRARIES "/usr/lib/"
#define START_TIME_MS   15000

/* What a failure must undo. */
static bool is_pending, had_units, is_started;

bool pc_systemd_is_running(void)
{
    return access("/run/systemd/system/", F_OK) == 0;
}

/* It prints its own errors. */
static bool systemctl(const char *words)
{
    struct pc_list command = {0};
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t child;
    int status;

    pc_list_add_split(&command, pc_format("systemctl --quiet %s", words), " ");
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    signal(SIGCHLD, SIG_DFL);
    errno = posix_spawnp(&child, "systemctl", NULL, &attributes, (char **)command.items, environ);
    posix_spawnattr_destroy(&attributes);
    if (errno != 0 || waitpid(child, &status, 0) < 0) {
        warn("cannot run systemctl");
        return false;
    }
    return status == 0;
}

static void require_systemctl(const char *words)
{
    if (!systemctl(words))
        errx(PC_EXIT_FAILED, "`systemctl %s` failed; see `journalctl -u 'privcall.*'`", words);
}

static bool is_ours(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           pc_starts_with(pc_read_file(path).data, HEADING);
}

static void put_unit(const char *name, const char *libraries)
{
    const char *path = pc_format(FOLDER "%s", name);
    const char *text =
        pc_read_file(pc_installed_path(pc_format("lib/privcall/systemd/%s", name))).data;
    const char *start = strstr(text, START USUAL_LIBRARIES);
    struct stat status;

    if (lstat(path, &status) == 0 && !is_ours(path))
        errx(PC_EXIT_FAILED, "%s is masked, or is somebody else's unit; remove it", path);
    if (start != NULL)
        text = pc_format("%.*s" START "%s%s", (int)(start - text), text, libraries,
                         start + strlen(START USUAL_LIBRARIES));
    pc_changes_put_text(path, pc_format(HEADING "%s", text));
}

static void remove_state(void)
{
    unlink(PC_MACHINE_SOCKET);
    rmdir(pc_folder_of(PC_MACHINE_SOCKET));
    pc_remove_folder(PC_MACHINE_STATE);
}

/* The service accepts a connection only once its vault is open, and closes one that has ended. */
static void require_answer(void)
{
    const struct sockaddr_un name = {AF_UNIX, PC_MACHINE_SOCKET};
    struct pollfd closed = {socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), .events = POLLIN};

    if (connect(closed.fd, (const struct sockaddr *)&name, sizeof name) != 0 ||
        shutdown(closed.fd, SHUT_WR) != 0 || poll(&closed, 1, START_TIME_MS) != 1)
        errx(PC_EXIT_FAILED, "the key service does not answer; see `journalctl -u " SERVICE "`");
    close(closed.fd);
}

static void undo_start(void)
{
    if (!is_pending)
        return;
    if (!had_units) {
        systemctl("stop " SOCKET " " SERVICE);
        systemctl("disable " SOCKET);
    }
    /* If the socket did not start, the state is that of a service which was started by hand. */
    if (!had_units && is_started)
        remove_state();
    pc_changes_take_back();
    systemctl("daemon-reload");
    systemctl(had_units ? "try-restart " SERVICE : "reset-failed privcall.*");
}

void pc_units_start(const char *libraries)
{
    had_units = is_ours(FOLDER SOCKET);
    put_unit(SOCKET, libraries);
    put_unit(SERVICE, libraries);
    if (atexit(undo_start) != 0)
        errx(PC_EXIT_FAILED, "out of memory");
    is_pending = true;
    require_systemctl("daemon-reload");
    require_systemctl("enable " SOCKET);
    /* The socket is never restarted. It holds the clients' calls while the service is away. */
    if (!systemctl("start " SOCKET))
        errx(PC_EXIT_FAILED, "cannot start " SOCKET "; end any `privcall serve` that is running, "
                             "or see `journalctl -u " SOCKET "`");
    is_started = true;
    require_systemctl("restart " SERVICE);
    require_answer();
}

void pc_units_commit(void)
{
    is_pending = false;
}

static void remove_unit(const char *path)
{
    if (is_ours(path) && unlink(path) != 0)
        err(PC_EXIT_FAILED, "cannot remove %s", path);
}

bool pc_units_remove(void)
{
    bool has_socket = is_ours(FOLDER SOCKET);
    bool has_service = is_ours(FOLDER SERVICE);

    if (!has_socket && !has_service)
        return false;
    if (pc_systemd_is_running()) {
        require_systemctl(
            pc_format("stop %s %s", has_socket ? SOCKET : "", has_service ? SERVICE : ""));
        remove_state();
    }
    if (has_socket)
        require_systemctl("disable " SOCKET);
    remove_unit(FOLDER SERVICE);
    remove_unit(FOLDER SOCKET);
    if (pc_systemd_is_running())
        require_systemctl("daemon-reload");
    return true;
}
