/* Prints the stack that each function of libprivcall takes, on the back end that is set. */
#include "probe.h"
#include "support/stack.h"
#include "support/vaults/probe_values.h"

#include <errno.h>
#include <fcntl.h>
#include <privcall/region.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct privcall_vault *vault;
static char bytes[1 << 20];

static int open_vault(const char *backends, uint32_t timeout_ms)
{
    const struct privcall_options options = {.size = sizeof options,
                                             .backends = backends,
                                             .timeout_ms = timeout_ms,
                                             .flags = PRIVCALL_RESTART};

    return privcall_open(&vault, &probe_image, &options);
}

static bool is_set_to(const char *variable, const char *value)
{
    const char *setting = getenv(variable);

    return setting != NULL && strcmp(setting, value) == 0;
}

static bool close_vault(void)
{
    privcall_close(vault);
    return true;
}

static bool child_passed(pid_t child)
{
    int status;

    return waitpid(child, &status, 0) == child && status == 0;
}

static void use_vault_in_child(void)
{
    int64_t result;
    pid_t child;

    STEP("fork", (child = fork()) >= 0);
    if (child == 0) {
        STEP("first call in a child", probe_get(vault, &result) == 0);
        STEP("close in a child", close_vault());
        _exit(0);
    }
    STEP("wait", child_passed(child));
}

static void use_vault(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    int sink = open("/dev/null", O_WRONLY);
    int64_t result;

    STEP("refused open", open_vault("unknown", 0) < 0 && privcall_error()[0] != '\0');
    STEP("open", open_vault(NULL, 0) == 0);
    STEP("back end", is_set_to("PRIVCALL_BACKEND", privcall_backend(vault)));
    STEP("call with a file", probe_load_secret(vault, &result, file, 0) <= 0);
    STEP("lock", privcall_lock(vault) == 0);
    STEP("large call", probe_equal(vault, &result, bytes, sizeof bytes, bytes, sizeof bytes) == 0);
    STEP("call with a file to write", probe_save_secret(vault, &result, sink) == 0);
    STEP("refused call", probe_setup_set(vault, &result, 1) < 0);
    use_vault_in_child();
    STEP("crash", probe_crash(vault, &result, BY_SEGV, 0) == -EOWNERDEAD);
    STEP("restart", probe_get(vault, &result) == 0);
    STEP("close", close_vault());
    STEP("open again", open_vault(NULL, 1000) == 0 && privcall_lock(vault) == 0);
    STEP("time-out", probe_spin(vault, &result) == -ETIMEDOUT);
    STEP("close after a time-out", close_vault());
}

static bool destroy(struct privcall_region *region)
{
    privcall_region_destroy(region);
    return true;
}

static void use_region(enum privcall_region_kind kind)
{
    struct privcall_region *region;
    pid_t child;

    STEP("refused region", privcall_region_create(&region, SIZE_MAX, kind, NULL) < 0);
    STEP("create a region", privcall_region_create(&region, 4096, kind, NULL) == 0);
    STEP("region's back end",
         is_set_to("PRIVCALL_REGION_BACKEND", privcall_region_backend(region)));
    STEP("allocate", privcall_region_alloc(region, 16) != NULL);
    STEP("enter and leave", !privcall_region_enter(region) && !privcall_region_leave(region));
    STEP("fork with a region", (child = fork()) >= 0);
    if (child == 0)
        _exit(0);
    STEP("destroy", child_passed(child) && destroy(region));
}

/* Shows that the measure sees a deep call. */
__attribute__((noinline)) static bool take_40_kib(void)
{
    volatile char area[40 << 10];

    area[0] = 1;
    return area[0] == 1;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "control") == 0) {
        STEP("control", take_40_kib());
        return 0;
    }
    use_region(PRIVCALL_REGION_SECRET);
    use_region(PRIVCALL_REGION_READABLE);
    use_vault();
    return 0;
}
