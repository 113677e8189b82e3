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

/* A pinned program's calls take the lanes in order. */
static char *find_in_window(size_t lane, const char *text)
{
    return memmem(pc_channel_window((void *)shared_pages().start, PC_PROCESS_WINDOW_EXTRA, lane),
                  PC_WINDOW_SIZE + PC_PROCESS_WINDOW_EXTRA, text, strlen(text));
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

static int64_t count_waits(void)
{
    int64_t count;

    assert_ok(public_waits_started(vault, &count));
    return count;
}

TEST(a_routine_sees_public_bytes_change_and_ordinary_ones_beside_them_stay)
{
    open_public();
    pthread_t thread = start_thread(await_change, NULL);
    assert_eventually(find_in_window(0, TEXT) != NULL);
    assert_eventually(count_waits() != 0);
    *find_in_window(0, HEADER) = '!';
    *find_in_window(0, TEXT) = '!';
    join_thread(thread);
    require(find_in_window(0, &HEADER[1]) == NULL && find_in_window(0, &TEXT[1]) != NULL);
}

TEST(a_lane_with_a_short_window_takes_a_megabyte_too, SLOW)
{
    pthread_t threads[PC_PROCESS_LONG_WINDOWS];
    unsigned char *bytes = new_pattern(MIB + 4);
    unsigned char *expected = new_pattern(MIB);

    open_public();
    for (size_t i = 0; i < COUNT(threads); i++) {
        threads[i] = start_thread(await_change, NULL);
        assert_eventually(find_in_window(i, TEXT) != NULL);
    }
    assert_ok(public_seal(vault, NULL, "", 0, bytes, MIB, bytes, &(size_t){MIB + 4}));
    for (size_t i = 0; i < MIB; i++)
        require((bytes[i] ^ expected[i]) == 0xff);
    assert_eventually(count_waits() == COUNT(threads));
    for (size_t i = 0; i < COUNT(threads); i++)
        *find_in_window(i, TEXT) = '!';
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
    free(bytes);
    free(expected);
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
    assert_in_range(shared_pages().size, pc_channel_size(PC_PROCESS_WINDOW_EXTRA), 49 * MIB);
    assert_in_range(resident_size(shared_pages()), 1, 512 * KIB);
    close_vault();
    open_probe();
    require(shared_pages().size < 33 * MIB);
}
