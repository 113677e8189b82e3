/* Reads the records that PRIVCALL_DEFINE leaves in an object, and checks them. */
#include "build/routines.h"

#include "abi/image.h"
#include "build/elf_file.h"
#include "build/names.h"
#include "common/commands.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/strings.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reader {
    const char *next;
    const char *end;
    const char *source;
};

static _Noreturn void stop_damaged(const struct reader *reader)
{
    errx(PC_EXIT_FAILED,
         "%s: cannot read the compiled routines; check that <privcall/vault.h> comes from this "
         "version of privcall",
         reader->source);
}

static const char *take(struct reader *reader, size_t size)
{
    if (size > (size_t)(reader->end - reader->next))
        stop_damaged(reader);
    reader->next += size;
    return reader->next - size;
}

static const char *take_string(struct reader *reader)
{
    return take(reader, strnlen(reader->next, (size_t)(reader->end - reader->next)) + 1);
}

/* __FILE__ has lost the source's folder, for the sake of reproducible output. */
static const char *full_path(const char *file, const char *source)
{
    const char *beside = pc_format("%s%s", pc_folder_of(source), file);

    if (strcmp(basename(file), basename(source)) == 0)
        return source;
    return access(beside, F_OK) == 0 ? beside : file;
}

static struct pc_routine take_routine(struct reader *reader)
{
    struct pc_routine routine = {0};
    struct privcall_record *record = &routine.record;

    memcpy(record, take(reader, sizeof *record), sizeof *record);

    const char *start = take(reader, ((size_t)record->text_size + 3) & ~(size_t)3);
    struct reader text = {start, start + record->text_size, reader->source};

    if (record->argument_count > PRIVCALL_MAX_ARGUMENTS)
        stop_damaged(reader);
    routine.name = take_string(&text);
    routine.place = pc_format("%s:%u", full_path(take_string(&text), reader->source), record->line);
    for (unsigned i = 0; i < record->argument_count; i++) {
        if (record->kinds[i] == PRIVCALL_KIND_NONE || record->kinds[i] > PRIVCALL_LAST_KIND)
            stop_damaged(reader);
        routine.types[i] = take_string(&text);
        routine.arguments[i] = take_string(&text);
    }
    return routine;
}

/* clang's AddressSanitizer puts zeros between variables. A record starts with a size. */
static bool skip_to_record(struct reader *reader)
{
    static const char zeros[sizeof(uint32_t)];

    while ((size_t)(reader->end - reader->next) >= sizeof zeros &&
           memcmp(reader->next, zeros, sizeof zeros) == 0)
        reader->next += sizeof zeros;
    return reader->next < reader->end;
}

static int by_order(const void *left, const void *right)
{
    uint32_t first = ((const struct pc_routine *)left)->record.order;
    uint32_t second = ((const struct pc_routine *)right)->record.order;

    return (first > second) - (first < second);
}

void pc_routines_read(struct pc_routines *routines, const char *object, const char *source)
{
    struct pc_contents records = pc_routine_records(pc_read_file(object));
    size_t first = routines->count;

    if (records.size == 0)
        return;
    for (struct reader reader = {records.data, records.data + records.size, source};
         skip_to_record(&reader);) {
        routines->items = pc_resize(routines->items, routines->count + 1, sizeof *routines->items);
        routines->items[routines->count++] = take_routine(&reader);
    }
    qsort(routines->items + first, routines->count - first, sizeof *routines->items, by_order);
}

/* In the compiler's own form, which editors can jump to. `place` is FILE:LINE. */
PC_PRINTF(2) static _Noreturn void stop_at(const char *place, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s: error: ", place);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(PC_EXIT_FAILED);
}

static void check_names(const struct pc_routine *routine, const char *vault_name)
{
    if (!pc_is_identifier(routine->name))
        stop_at(routine->place,
                "`%s` cannot name a routine; use ASCII letters, digits and _, and no macro",
                routine->name);
    if (strlen(routine->name) >= PC_IMAGE_NAME_SIZE)
        stop_at(routine->place, "the name of routine `%s` is too long; the limit is %d letters",
                routine->name, PC_IMAGE_NAME_SIZE - 1);

    const char *conflict = pc_stub_name_conflict(vault_name, routine->name);
    if (conflict)
        stop_at(routine->place, "the stub of routine `%s` would be %s_%s, which is %s",
                routine->name, vault_name, routine->name, conflict);
    for (unsigned i = 0; i < routine->record.argument_count; i++)
        if (!pc_is_identifier(routine->arguments[i]))
            stop_at(routine->place,
                    "`%s` cannot name an argument of routine `%s`; use ASCII letters, digits "
                    "and _, and pass a pointer or an array as privcall_in or privcall_out",
                    routine->arguments[i], routine->name);
}

static void check_distinct(const struct pc_routine *routine, const struct pc_routine *earlier)
{
    if (strcmp(routine->name, earlier->name) == 0)
        stop_at(routine->place, "routine `%s` is defined twice; the first is at %s", routine->name,
                earlier->place);
    if (strcasecmp(routine->name, earlier->name) == 0)
        stop_at(routine->place,
                "routine `%s` differs only in case from `%s` at %s, so their numbers would "
                "share a macro; rename one",
                routine->name, earlier->name, earlier->place);
}

void pc_routines_check(const struct pc_routines *routines, const char *vault_name)
{
    if (routines->count > PC_IMAGE_MAX_ROUTINES)
        stop_at(routines->items[PC_IMAGE_MAX_ROUTINES].place,
                "routine `%s` is one too many; a vault has at most %d",
                routines->items[PC_IMAGE_MAX_ROUTINES].name, PC_IMAGE_MAX_ROUTINES);
    for (size_t i = 0; i < routines->count; i++) {
        check_names(&routines->items[i], vault_name);
        for (size_t earlier = 0; earlier < i; earlier++)
            check_distinct(&routines->items[i], &routines->items[earlier]);
    }
}

static bool same_shape(const struct privcall_record *left, const struct privcall_record *right)
{
    if (left->is_setup != right->is_setup || left->argument_count != right->argument_count)
        return false;
    for (unsigned i = 0; i < left->argument_count; i++) {
        bool integers = left->kinds[i] < PRIVCALL_KIND_IN && right->kinds[i] < PRIVCALL_KIND_IN;

        if (!integers && left->kinds[i] != right->kinds[i])
            return false;
    }
    return true;
}

static const struct pc_routine *first_unmatched(const struct pc_routines *routines,
                                                const struct pc_routines *others)
{
    for (size_t i = 0; i < routines->count; i++) {
        const struct pc_routine *routine = &routines->items[i];
        size_t at = 0;

        while (at < others->count && strcmp(others->items[at].name, routine->name) != 0)
            at++;
        if (at == others->count || !same_shape(&routine->record, &others->items[at].record))
            return routine;
    }
    return NULL;
}

const struct pc_routine *pc_routines_difference(const struct pc_routines *left,
                                                const struct pc_routines *right)
{
    const struct pc_routine *routine = first_unmatched(left, right);

    return routine ? routine : first_unmatched(right, left);
}
