/*
 * What PRIVCALL_DEFINE expands to. Not for use by name.
 *
 * A routine becomes its body, a thunk that unpacks the arguments, an entry for the dispatcher's
 * table, and a record from which `privcall build` writes the header and the stubs.
 */
#ifndef PRIVCALL_DETAIL_DEFINE_H
#define PRIVCALL_DETAIL_DEFINE_H

/* Makes gcc report a mistake at the user's line rather than in here. */
#pragma GCC system_header

#include <privcall/detail/language.h>
#include <privcall/detail/routine.h>

#define PRIVCALL_RECORD_SECTION ".privcall.records"

/*
 * A record has no pointers, so it reads the same in an unlinked object of any flavour. Strings
 * follow it, each with a NUL: the routine's name, its file, and each argument's type and name.
 */
struct privcall_record {
    uint32_t text_size;
    uint32_t line;
    uint32_t order; /* within a source file; compilers emit variables in any order */
    uint8_t is_setup;
    uint8_t argument_count;
    uint8_t kinds[PRIVCALL_MAX_ARGUMENTS];
};

/* clang-format cannot tell where these macros stand for operators. */
/* clang-format off */

#define PRIVCALL_DEF_IF(type, other, kind) PRIVCALL_DEF_IS(type, other) ? (kind):
#define PRIVCALL_DEF_BY_SIGN(type, base, signed_kind)                                              \
    PRIVCALL_DEF_IF(type, signed base, signed_kind)                                                \
    PRIVCALL_DEF_IF(type, unsigned base, (signed_kind) + 1)
#define PRIVCALL_DEF_KIND(type)                                                                    \
    (PRIVCALL_DEF_IF(type, bool, PRIVCALL_KIND_BOOL)                                               \
     PRIVCALL_DEF_IF(type, char, (char)-1 < 0 ? PRIVCALL_KIND_I8 : PRIVCALL_KIND_U8)               \
     PRIVCALL_DEF_BY_SIGN(type, char, PRIVCALL_KIND_I8)                                            \
     PRIVCALL_DEF_BY_SIGN(type, short, PRIVCALL_KIND_I16)                                          \
     PRIVCALL_DEF_BY_SIGN(type, int, PRIVCALL_KIND_I32)                                            \
     PRIVCALL_DEF_BY_SIGN(type, long, sizeof(long) == 8 ? PRIVCALL_KIND_I64 : PRIVCALL_KIND_I32)   \
     PRIVCALL_DEF_BY_SIGN(type, long long, PRIVCALL_KIND_I64)                                      \
     PRIVCALL_DEF_IF(type, privcall_in, PRIVCALL_KIND_IN)                                          \
     PRIVCALL_DEF_IF(type, privcall_out, PRIVCALL_KIND_OUT)                                        \
     PRIVCALL_DEF_IF(type, privcall_file, PRIVCALL_KIND_FILE)                                      \
     PRIVCALL_DEF_IF(type, privcall_file_out, PRIVCALL_KIND_FILE_OUT)                              \
     PRIVCALL_DEF_IF(type, privcall_line, PRIVCALL_KIND_LINE)                                      \
     PRIVCALL_DEF_IF(type, privcall_stream, PRIVCALL_KIND_STREAM)                                  \
     PRIVCALL_DEF_IF(type, privcall_stream_out, PRIVCALL_KIND_STREAM_OUT)                          \
     PRIVCALL_DEF_IF(type, privcall_public_in, PRIVCALL_KIND_PUBLIC_IN)                            \
     PRIVCALL_DEF_IF(type, privcall_public_out, PRIVCALL_KIND_PUBLIC_OUT)                          \
     PRIVCALL_KIND_NONE)

/* EACH_n applies `f` to the last n pairs of type and name, with `sep()` between them. */
#define PRIVCALL_DEF_EACH_0(f, sep, none, ...) none
#define PRIVCALL_DEF_EACH_1(f, sep, none, type, name, ...) f(1, type, name)
#define PRIVCALL_DEF_EACH_2(f, sep, none, type, name, ...)                                         \
    f(2, type, name) sep() PRIVCALL_DEF_EACH_1(f, sep, none, __VA_ARGS__)
#define PRIVCALL_DEF_EACH_3(f, sep, none, type, name, ...)                                         \
    f(3, type, name) sep() PRIVCALL_DEF_EACH_2(f, sep, none, __VA_ARGS__)
#define PRIVCALL_DEF_EACH_4(f, sep, none, type, name, ...)                                         \
    f(4, type, name) sep() PRIVCALL_DEF_EACH_3(f, sep, none, __VA_ARGS__)
#define PRIVCALL_DEF_EACH_5(f, sep, none, type, name, ...)                                         \
    f(5, type, name) sep() PRIVCALL_DEF_EACH_4(f, sep, none, __VA_ARGS__)
#define PRIVCALL_DEF_EACH_6(f, sep, none, type, name, ...)                                         \
    f(6, type, name) sep() PRIVCALL_DEF_EACH_5(f, sep, none, __VA_ARGS__)
#define PRIVCALL_DEF_COMMA() ,
#define PRIVCALL_DEF_SPACE()
#define PRIVCALL_DEF_LIST(count, f, none, ...)                                                     \
    PRIVCALL_DEF_EACH_##count(f, PRIVCALL_DEF_COMMA, none, __VA_ARGS__)
#define PRIVCALL_DEF_JOIN(count, f, ...)                                                           \
    PRIVCALL_DEF_EACH_##count(f, PRIVCALL_DEF_SPACE, , __VA_ARGS__)

/* `left` counts the arguments from this one to the last. sizeof keeps clang's message short. */
#define PRIVCALL_DEF_CHECK(left, type, name)                                                       \
    PRIVCALL_DEF_ASSERT(sizeof(char[1 + PRIVCALL_DEF_KIND(type)]) > 1,                             \
                   "argument `" #name "` has the type `" #type "`, which cannot enter a vault; "   \
                   "use an integer of up to 64 bits, privcall_in, privcall_out, privcall_file, "   \
                   "privcall_file_out, privcall_line, privcall_stream, privcall_stream_out, "      \
                   "privcall_public_in or privcall_public_out");
#define PRIVCALL_DEF_PARAMETER(left, type, name) __typeof__(type) name
#define PRIVCALL_DEF_TYPE(left, type, name)      __typeof__(type)
#define PRIVCALL_DEF_KIND_OF(left, type, name)   PRIVCALL_DEF_KIND(type)
#define PRIVCALL_DEF_SPELL(left, type, name)     "\0" #type "\0" #name
#define PRIVCALL_DEF_UNPACK(left, type, name)                                                      \
    PRIVCALL_DEF_LOAD(type, privcall_arguments + privcall_count - (left))

#define PRIVCALL_DEF_TEXT(count, name, ...)                                                        \
    #name "\0" __FILE__ PRIVCALL_DEF_JOIN(count, PRIVCALL_DEF_SPELL, __VA_ARGS__)
#define PRIVCALL_DEF_SHAPE(count, is_setup, ...)                                                   \
    is_setup, count, { PRIVCALL_DEF_LIST(count, PRIVCALL_DEF_KIND_OF, 0, __VA_ARGS__) }
#define PRIVCALL_DEF_HEAD(count, name, ...)                                                        \
    static int64_t privcall_body_##name(                                                           \
        PRIVCALL_DEF_LIST(count, PRIVCALL_DEF_PARAMETER, void, __VA_ARGS__))

/* The cast matters only for a name such as `*key`: `privcall build` then explains the mistake. */
#define PRIVCALL_DEF_ROUTINE(count, is_setup, name, ...)                                           \
    PRIVCALL_DEF_JOIN(count, PRIVCALL_DEF_CHECK, __VA_ARGS__)                                      \
    enum { privcall_only_one_routine_may_be_called_##name };                                       \
    PRIVCALL_DEF_HEAD(count, name, __VA_ARGS__);                                                   \
    static int64_t privcall_thunk_##name(const union privcall_argument *privcall_arguments)        \
    {                                                                                              \
        enum { privcall_count = count };                                                           \
        const unsigned long privcall_before = privcall_failure_count;                              \
        int64_t privcall_result;                                                                   \
        (void)privcall_arguments;                                                                  \
        PRIVCALL_DEF_TRY(privcall_result =                                                         \
            ((int64_t (*)(PRIVCALL_DEF_LIST(count, PRIVCALL_DEF_TYPE, void, __VA_ARGS__)))         \
             privcall_body_##name)(PRIVCALL_DEF_LIST(count, PRIVCALL_DEF_UNPACK, , __VA_ARGS__)))  \
        return privcall_failure_count == privcall_before                                           \
                   ? privcall_result : privcall_settle_failure(privcall_result);                   \
    }                                                                                              \
    PRIVCALL_DEF_EXTERN const struct privcall_routine privcall_entry_##name;                       \
    const struct privcall_routine privcall_entry_##name = {                                        \
        privcall_thunk_##name, PRIVCALL_DEF_SHAPE(count, is_setup, __VA_ARGS__)};                  \
    static const struct {                                                                          \
        struct privcall_record privcall_head;                                                      \
        char privcall_text[sizeof(PRIVCALL_DEF_TEXT(count, name, __VA_ARGS__))];                   \
    } privcall_record_##name __attribute__((used, aligned(4), section(PRIVCALL_RECORD_SECTION))) = \
        {{sizeof(PRIVCALL_DEF_TEXT(count, name, __VA_ARGS__)), __LINE__, __COUNTER__,              \
          PRIVCALL_DEF_SHAPE(count, is_setup, __VA_ARGS__)},                                       \
         PRIVCALL_DEF_TEXT(count, name, __VA_ARGS__)};                                             \
    PRIVCALL_DEF_HEAD(count, name, __VA_ARGS__)

#define PRIVCALL_DEF_REFUSE(why, is_setup, name, ...)                                              \
    PRIVCALL_DEF_ASSERT(0, "routine `" #name "` " why);                                            \
    __attribute__((unused)) static int64_t privcall_body_##name(void)
#define PRIVCALL_DEF_UNPAIRED                                                                      \
    PRIVCALL_DEF_REFUSE, "has a type without a name, or a name without a type; put a comma "       \
                         "between the two, as in PRIVCALL_DEFINE(check, privcall_in, guess)"
#define PRIVCALL_DEF_TOO_MANY                                                                      \
    PRIVCALL_DEF_REFUSE, "has a seventh argument, and the limit is 6; pack some into a privcall_in"

/*
 * The user's words push a list of forms along, and the 14th item is the one for their count. With
 * too many it is a word of theirs, which has no brackets, and so the default holds.
 */
#define PRIVCALL_DEF_PICK(name, a, b, c, d, e, f, g, h, i, j, k, l, picked, ...) picked
#define PRIVCALL_DEF_PAIRS(count) (PRIVCALL_DEF_ROUTINE, count), (PRIVCALL_DEF_UNPAIRED)
#define PRIVCALL_DEF_CALL(macro, ...)  macro(__VA_ARGS__)
#define PRIVCALL_DEF_FORM(...)                                                                     \
    PRIVCALL_DEF_CALL(PRIVCALL_DEF_PICK, __VA_ARGS__, PRIVCALL_DEF_PAIRS(6),                       \
                      PRIVCALL_DEF_PAIRS(5), PRIVCALL_DEF_PAIRS(4), PRIVCALL_DEF_PAIRS(3),         \
                      PRIVCALL_DEF_PAIRS(2), PRIVCALL_DEF_PAIRS(1), PRIVCALL_DEF_PAIRS(0))
#define PRIVCALL_DEF_PROBE(form, detail) ~, form, detail
#define PRIVCALL_DEF_RUN(unused, form, detail, ...) form, detail
#define PRIVCALL_DEF_OR_TOO_MANY(picked)                                                           \
    PRIVCALL_DEF_CALL(PRIVCALL_DEF_RUN, PRIVCALL_DEF_PROBE picked, PRIVCALL_DEF_TOO_MANY, ~)
#define PRIVCALL_DEF_APPLY(form, ...) form(__VA_ARGS__)
#define PRIVCALL_DEF_EXPAND(...)      PRIVCALL_DEF_APPLY(__VA_ARGS__)
#define PRIVCALL_DEF(is_setup, ...)                                                                \
    PRIVCALL_DEF_EXPAND(PRIVCALL_DEF_OR_TOO_MANY(PRIVCALL_DEF_FORM(__VA_ARGS__)), is_setup,        \
                        __VA_ARGS__, ~)

/* clang-format on */

#define PRIVCALL_DEFINE(...)       PRIVCALL_DEF(0, __VA_ARGS__)
#define PRIVCALL_DEFINE_SETUP(...) PRIVCALL_DEF(1, __VA_ARGS__)

#endif
