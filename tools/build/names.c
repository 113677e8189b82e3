/* Checks and chooses the names and types in a generated header. */
#include "build/names.h"

#include "abi/image.h"
#include "common/memory.h"
#include "common/options.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>

/* A vault's C may use these as names, but C++, a later C or a common header reserves them. */
static const char reserved_words[] =
    "alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class compl "
    "concept const_cast consteval constexpr constinit co_await co_return co_yield decltype delete "
    "dynamic_cast explicit export false friend mutable namespace new noexcept not not_eq nullptr "
    "operator or or_eq private protected public reinterpret_cast requires static_assert "
    "static_cast template this thread_local throw true try typeid typename typeof typeof_unqual "
    "using virtual wchar_t xor xor_eq complex errno imaginary linux noreturn stderr stdin stdout "
    "unix";

static const char posix_types[] = "ssize_t off_t time_t pid_t uid_t gid_t mode_t";

/* The first name of each kind also stands in for the user's own types. */
static const char *const standard_types[] = {
    [PRIVCALL_KIND_BOOL] = "bool",
    [PRIVCALL_KIND_I8] = "int8_t int_least8_t int_fast8_t",
    [PRIVCALL_KIND_U8] = "uint8_t uint_least8_t uint_fast8_t",
    [PRIVCALL_KIND_I16] = "int16_t int_least16_t",
    [PRIVCALL_KIND_U16] = "uint16_t uint_least16_t",
    [PRIVCALL_KIND_I32] = "int32_t int_least32_t pid_t",
    [PRIVCALL_KIND_U32] = "uint32_t uint_least32_t uid_t gid_t mode_t",
    [PRIVCALL_KIND_I64] = ("int64_t int_least64_t int_fast16_t int_fast32_t int_fast64_t intmax_t "
                           "intptr_t ptrdiff_t ssize_t off_t time_t"),
    [PRIVCALL_KIND_U64] = ("uint64_t uint_least64_t uint_fast16_t uint_fast32_t uint_fast64_t "
                           "uintmax_t uintptr_t size_t"),
};

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

bool pc_is_identifier(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!is_name_letter(*letter))
            return false;
    return *name && !isdigit((unsigned char)*name);
}

const char *pc_upper_case(const char *name)
{
    char *upper = pc_format("%s", name);

    for (char *letter = upper; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return upper;
}

const char *pc_name_from_file(const char *file_name)
{
    char *name = pc_format("%s", file_name);

    /* Letters outside ASCII stay, and are refused later. They would turn into a row of _. */
    for (char *letter = name; *letter; letter++)
        if (isascii(*letter) && !is_name_letter(*letter))
            *letter = '_';
    return name;
}

void pc_check_vault_name(const char *name)
{
    if (!pc_is_identifier(name) || name[0] == '_')
        pc_stop_usage("`%s` cannot name a vault; give --name a letter followed by ASCII letters, "
                      "digits and _",
                      name);
    if (strlen(name) >= PC_IMAGE_NAME_SIZE)
        pc_stop_usage("the name `%s` is too long; give --name at most %d letters", name,
                      PC_IMAGE_NAME_SIZE - 1);
    if (pc_starts_with(pc_format("%s_", pc_upper_case(name)), "PRIVCALL_"))
        pc_stop_usage("`%s` cannot name a vault, since the library's own names start that way; "
                      "give another with --name",
                      name);
}

static bool is_reserved(const char *name)
{
    for (size_t kind = PRIVCALL_KIND_BOOL; kind < PC_COUNT(standard_types); kind++)
        if (pc_is_among(name, standard_types[kind]))
            return true;
    return pc_is_among(name, reserved_words);
}

const char *pc_stub_name_conflict(const char *vault_name, const char *routine_name)
{
    const char *stub = pc_format("%s_%s", vault_name, routine_name);
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);

    if (strcmp(routine_name, "image") == 0)
        return "the vault's image; rename the routine";
    if (pc_starts_with(stub, pc_format("%s_NR_", pc_upper_case(vault_name))))
        return "kept for a routine's number; rename the routine";
    if (is_reserved(stub))
        return "a word of C or C++; rename the routine, or give another --name";
    /* The stub would link, and take the place of libc's function in the whole program. */
    if (libc && dlsym(libc, stub))
        return "a name in the C library; rename the routine, or give another --name";
    return NULL;
}

const char *pc_claim_parameter_name(struct pc_list *taken, const char *wanted)
{
    /* A name in capitals, such as EOF or I, may well be a macro in the program. */
    const char *name = strcmp(wanted, pc_upper_case(wanted)) ? wanted : pc_format("%s_", wanted);

    while (is_reserved(name) || pc_list_has(taken, name))
        name = pc_format("%s_", name);
    pc_list_add(taken, name);
    return name;
}

const char *pc_header_type(const char *spelling, enum privcall_kind kind)
{
    const char *standard = standard_types[kind];
    const char *fallback = pc_format("%.*s", (int)strcspn(standard, " "), standard);
    struct pc_list words = {0};
    const char *type = NULL;

    pc_list_add_split(&words, spelling, " ");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];

        if (pc_is_among(word, "const volatile"))
            continue;
        if (!pc_is_among(word, standard) &&
            !pc_is_among(word, "signed unsigned char short int long"))
            return fallback;
        type = type ? pc_format("%s %s", type, word) : word;
    }
    /* The vault may have been built with -funsigned-char, which the program need not be. */
    if (!type || (kind == PRIVCALL_KIND_U8 && strcmp(type, "char") == 0))
        return fallback;
    return type;
}

bool pc_is_posix_type(const char *type)
{
    return pc_is_among(type, posix_types);
}
