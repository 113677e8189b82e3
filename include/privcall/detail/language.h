/* The parts of PRIVCALL_DEFINE that differ between C and C++. Not for use by name. */
#ifndef PRIVCALL_DETAIL_LANGUAGE_H
#define PRIVCALL_DETAIL_LANGUAGE_H

/* Makes gcc report a mistake at the user's line rather than in here. */
#pragma GCC system_header

#ifndef __cplusplus

#define PRIVCALL_DEF_ASSERT _Static_assert
#define PRIVCALL_DEF_EXTERN extern

/* Unlike _Generic, this takes void, arrays and incomplete types, so that we can name them. */
#define PRIVCALL_DEF_IS(type, other) __builtin_types_compatible_p(type, other)

#define PRIVCALL_DEF_LOAD(type, address)                                                           \
    ((const struct __attribute__((may_alias)) { __typeof__(type) privcall_value; } *)(address))    \
        ->privcall_value

#else

extern "C++" {
#include <new>
#include <type_traits>

/* As in C, an enum counts as its integer type. */
template <class T, bool = std::is_enum<T>::value> struct privcall_def_plain : std::remove_cv<T> {
};
template <class T> struct privcall_def_plain<T, true> : std::underlying_type<T> {
};

template <class T> typename std::remove_cv<T>::type privcall_def_load(const void *address)
{
    typename std::remove_cv<T>::type value;

    __builtin_memcpy(&value, address, sizeof value);
    return value;
}
}

#define PRIVCALL_DEF_ASSERT              static_assert
#define PRIVCALL_DEF_EXTERN              extern "C"
#define PRIVCALL_DEF_IS(given, other)    std::is_same<privcall_def_plain<given>::type, other>::value
#define PRIVCALL_DEF_LOAD(type, address) privcall_def_load<type>(address)

#endif

#ifdef __cpp_exceptions

#include <errno.h>

/* Neither the text nor the type of an exception leaves the vault: either could tell of a secret. */
#define PRIVCALL_DEF_TRY(statement)                                                                \
    try {                                                                                          \
        statement;                                                                                 \
    } catch (const std::bad_alloc &) {                                                             \
        privcall_result = privcall_fail(ENOMEM, "the routine threw std::bad_alloc");               \
    } catch (...) {                                                                                \
        privcall_result = privcall_fail(ECANCELED, "the routine threw a C++ exception");           \
    }

#else

#define PRIVCALL_DEF_TRY(statement) statement;

#endif

#endif
