/*
 * A program that holds a linked key, and obeys one command on each line of its input. It answers
 * each with one line: "ok", with any result, or the failure's text.
 */
#include "keys/client/key.h"
#include "support/stack.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct pc_key *key;
static struct pc_failure failure;
static char result[2 * PC_RESULT_MAX + 1];
static size_t deepest_stack;
static bool signs_at_fork;

static int load(const char *path)
{
    static char text[PC_LINK_TEXT_MAX];
    static struct pc_link link;
    FILE *file = fopen(path, "r");

    if (file == NULL)
        return pc_failed_to_open(&failure, path);
    enum pc_reason reason = pc_link_find(text, fread(text, 1, sizeof text, file), &link);
    fclose(file);
    return reason != PC_KEY_OK ? pc_failed(&failure, reason)
                               : pc_key_load_link(&link, NULL, NULL, &key, &failure);
}

static int sign(const char *message)
{
    static unsigned char signature[1024]; /* with much more room, no request would be posted */
    size_t size = sizeof signature;
    const struct pc_key_job job = {
        &(struct pc_scheme){0}, {message, strlen(message)}, .output = signature, .size = &size};
    int err = pc_key_use(key, PC_SIGN, &job, &failure);

    for (size_t i = 0; err == 0 && i < size; i++)
        snprintf(result + 2 * i, 3, "%02x", signature[i]);
    return err;
}

/* Each is cancelled from the start, and must still get its own signatures. */
static void *sign_in_thread(void *name)
{
    unsigned char signatures[2][64];
    struct pc_failure ignored;
    bool is_right = true;

    pthread_cancel(pthread_self());
    for (int i = 0; i < 6; i++) {
        const struct pc_key_job job = {&(struct pc_scheme){0},
                                       {&name, sizeof name},
                                       .output = signatures[i != 0],
                                       .size = &(size_t){64}};
        is_right &= pc_key_use(key, PC_SIGN, &job, &ignored) == 0 &&
                    memcmp(signatures[0], job.output, 64) == 0;
    }
    return is_right ? name : NULL;
}

static int sign_in_threads(size_t count)
{
    static pthread_t threads[128];
    static char names[128];
    bool is_right = true;

    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, sign_in_thread, names + i) != 0)
            abort();
    for (size_t i = 0; i < count; i++) {
        void *given;
        is_right &= pthread_join(threads[i], &given) == 0 && given == names + i;
    }
    return is_right ? 0 : pc_failed(&failure, PC_KEY_MISMATCHED);
}

static void sign_before_fork(void)
{
    if (signs_at_fork && sign_in_threads(2) != 0)
        abort();
}

/* A fork runs the oldest handler last, when those of the client have taken their locks. */
__attribute__((constructor(101))) static void install_fork_handler(void)
{
    pthread_atfork(sign_before_fork, NULL, NULL);
}

/* The child takes the commands until it is told to exit. */
static int wait_if_parent(pid_t child)
{
    return child == 0 || (child > 0 && waitpid(child, NULL, 0) == child) ? 0 : -1;
}

/* As a daemon does: every descriptor is closed, and their numbers then mean `path`. */
static int reuse_descriptors(const char *path)
{
    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < 16; i++)
        if (fopen(path, "a") == NULL)
            return -1;
    return 0;
}

static int change_process(const char *verb, const char *word)
{
    uid_t id = (uid_t)strtoul(word, NULL, 10);

    if (strcmp(verb, "fork") == 0)
        return wait_if_parent(fork());
    if (strcmp(verb, "fork-without-handlers") == 0)
        return wait_if_parent(_Fork());
    if (strcmp(verb, "exit") == 0)
        _exit(0);
    if (strcmp(verb, "setuid") == 0)
        return setgroups(0, NULL) || setgid(id) || setuid(id);
    if (strcmp(verb, "chroot") == 0)
        return chroot(word) || chdir("/");
    if (strcmp(verb, "leave-network") == 0)
        return unshare(CLONE_NEWNET);
    if (strcmp(verb, "reuse-descriptors") == 0)
        return reuse_descriptors(word);
    errno = EINVAL;
    return -1;
}

static int obey(const char *verb, const char *word)
{
    if (strcmp(verb, "load") == 0)
        return load(word);
    if (strcmp(verb, "sign") == 0)
        return sign(word);
    if (strcmp(verb, "threads") == 0)
        return sign_in_threads(strtoul(word, NULL, 10));
    if (strcmp(verb, "free") == 0)
        pc_key_free(key);
    else if (strcmp(verb, "sign-at-fork") == 0)
        signs_at_fork = true;
    else if (strcmp(verb, "stack") == 0)
        snprintf(result, sizeof result, "%zu", deepest_stack);
    else if (strcmp(verb, "pid") == 0)
        snprintf(result, sizeof result, "%d", getpid());
    else if (change_process(verb, word) != 0)
        return pc_failed_with(&failure, PC_KEY_BAD_INPUT, "%s: %s", verb, strerror(errno));
    return 0;
}

int main(void)
{
    static char line[4096];

    while (fgets(line, sizeof line, stdin) != NULL) {
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        const char *word = strsep(&rest, "\n");

        result[0] = '\0';
        paint_stack();
        int err = obey(verb, word);
        size_t depth = stack_taken();
        deepest_stack = depth > deepest_stack ? depth : deepest_stack;
        if (err == 0)
            printf("ok %s\n", result);
        else
            printf("%s: %s\n", pc_reason_texts[failure.reason], failure.detail);
        fflush(stdout);
    }
    return 0;
}
