/* Public bytes stay in the pages that the program and the helper share, and no others do. */
#include "backends/process/helper.h"

#include "public.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HEADER "an ordinary header"
#define TEXT   "some public text"

static struct mapping shared_pages(void)
{
    const struct mapping *mapping = mappings_of(getpid());

    while (!strstr(mapping->name, "privcall-channel"))
        require((mapping++)->size != 0);
    return *mapping;
}

/* In the first lane's, which a pinned program's first call gets. */
static char *find_in_window(const char *text)
{
    unsigned char *window = shared_pages().start + offsetof(struct pc_channel, windows);

    return memmem(window, PC_WINDOW_SIZE + PC_PROCESS_WINDOW_EXTRA, text, strlen(text));
}

static void open_public(void)
{
    stay_on_one_core();
    open_image(&public_image, NULL);
}

static void *await_change(void *unused)
{
    int64_t first;

    assert_ok(public_await_change(vault, &first, HEADER, sizeof HEADER, TEXT, sizeof TEXT));
    assert_int_equal(first, HEADER[0]);
    return unused;
}

static bool has_started_to_wait(void)
{
    int64_t count;

    assert_ok(public_waits_started(vault, &count));
    return count != 0;
}

TEST(a_routine_sees_public_bytes_change_and_ordinary_ones_beside_them_stay)
{
    open_public();
    pthread_t thread = start_thread(await_change, NULL);
    assert_eventually(find_in_window(TEXT) != NULL);
    assert_eventually(has_started_to_wait());
    *find_in_window(HEADER) = '!';
    *find_in_window(TEXT) = '!';
    join_thread(thread);
    require(find_in_window(&HEADER[1]) == NULL && find_in_window(&TEXT[1]) != NULL);
}

static long helper_kib(const char *field)
{
    int64_t pid;

    assert_ok(public_pid(vault, &pid));
    return strtol(status_of((pid_t)pid, field), NULL, 10);
}

TEST(a_megabyte_of_public_bytes_each_way_takes_none_of_the_vaults_own_memory)
{
    unsigned char *bytes = new_pattern(MIB + 4);

    open_public();
    long own = helper_kib("RssAnon");
    long locked = helper_kib("VmLck");
    assert_ok(public_seal(vault, NULL, "", 0, bytes, MIB, bytes, &(size_t){MIB + 4}));
    require(helper_kib("RssAnon") < own + 512 && helper_kib("VmLck") < locked + 512);

    /* The control: the same bytes as an ordinary argument. */
    assert_ok(public_seal(vault, NULL, bytes, MIB, "", 0, bytes, &(size_t){4}));
    require(helper_kib("RssAnon") > own + 512);
    free(bytes);
}

/* Whichever side has touched the pages. */
static size_t resident_size(struct mapping mapping)
{
    size_t page_size = (size_t)getpagesize();
    unsigned char *pages = malloc(mapping.size / page_size);
    size_t size = 0;

    require(mincore(mapping.start, mapping.size, pages) == 0);
    for (size_t i = 0; i < mapping.size / page_size; i++)
        size += (pages[i] & 1) * page_size;
    free(pages);
    return size;
}

TEST(only_a_vault_with_public_bytes_has_longer_windows_and_unused_they_take_no_memory)
{
    open_public();
    require(shared_pages().size >= pc_channel_size(PC_PROCESS_WINDOW_EXTRA));
    assert_in_range(resident_size(shared_pages()), 1, 512 * KIB);
    close_vault();
    open_probe();
    require(shared_pages().size < 33 * MIB);
}
