/* The parser of /proc/PID/maps. */
#include "base/maps.h"
#include "support/harness.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

TEST(each_field_is_read_and_an_odd_path_is_kept)
{
    char line[] = "7f00-ffffffffff601000 r-xs 0001a000 fe:01 987     /a b-c\\012 (deleted)\n";
    char anonymous[] = "1000-2000 -w-p 00000000 00:00 0 \n";
    struct pc_maps_entry entry;

    require(pc_maps_parse(line, &entry));
    require(entry.start == 0x7f00 && entry.end == 0xffffffffff601000 && entry.offset == 0x1a000);
    require(entry.protection == (PROT_READ | PROT_EXEC) && entry.is_shared && entry.inode == 987);
    assert_string_equal(entry.name, "/a b-c\\012 (deleted)");
    require(pc_maps_parse(anonymous, &entry));
    require(entry.protection == PROT_WRITE && !entry.is_shared && entry.inode == 0);
    assert_string_equal(entry.name, "");
}

TEST(other_lines_are_refused_and_change_nothing)
{
    const char whole[] = "1000-2000 rw-p 00000000 00:00 0";
    char detail[] = "Anonymous:   4 kB\n";
    struct pc_maps_entry entry = {.start = 5};

    for (size_t length = 0; length < strlen(whole); length++) {
        char cut[sizeof whole] = "";
        require(!pc_maps_parse(memcpy(cut, whole, length), &entry));
    }
    require(!pc_maps_parse(detail, &entry) && strchr(detail, '\n') && entry.start == 5);
}

struct tally {
    uint64_t count, last_wanted;
    size_t longest_name;
};

static int count(const struct pc_maps_entry *entry, void *context)
{
    struct tally *tally = context;

    assert_int_equal(entry->start, ++tally->count);
    if (strlen(entry->name) > tally->longest_name)
        tally->longest_name = strlen(entry->name);
    return tally->count == tally->last_wanted ? 7 : 0;
}

TEST(both_walks_get_past_long_lines_stop_when_told_and_report_errors)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/maps", scratch_folder());
    FILE *file = fopen(path, "we");
    require(file != NULL);
    for (int i = 1; i <= 100; i++)
        require(fprintf(file, "%x-ffff r--p 0 00:00 1 /%0*d\n", i, i * 100, 0) > 0);
    require(fclose(file) == 0);

    for (int has_libc = 0; has_libc <= 1; has_libc++) {
        int (*walk)(const char *, pc_maps_visitor *, void *) =
            has_libc ? pc_maps_for_each : pc_maps_for_each_without_libc;
        struct tally all = {0}, some = {.last_wanted = 3};

        require(walk(path, count, &all) == 0 && all.count == 100);
        require(has_libc ? all.longest_name == 10001 : all.longest_name < PC_MAPS_SHORT_LINE);
        require(walk(path, count, &some) == 7 && some.count == 3);
        assert_int_equal(walk("/dev/null", count, NULL), 0);
        assert_int_equal(walk("/proc/self/none", count, NULL), -ENOENT);
        assert_int_equal(walk(scratch_folder(), count, NULL), -EISDIR);
    }
}
