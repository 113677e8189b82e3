// Which arguments of the C library's functions are buffers, and which give their size.
#pragma once

#include "tree.h"

namespace sealed
{

struct Signature {
    // A letter for each argument: a buffer that is read (r), written (w), moved (m) or used
    // atomically (a), a factor of the size (n), or anything else (-).
    StringRef roles;
    // The functions, with a space on both sides of each name.
    StringRef names;
};

inline const Signature signatures[] = {
    {"wrn", " memcpy memmove mempcpy memcpy_inline strncpy stpncpy "},
    {"wr-n", " memccpy "},
    {"rwn", " bcopy swab "},
    {"w-n", " memset memset_inline memset_explicit "},
    {"wn", " bzero explicit_bzero memfrob fgets fgets_unlocked snprintf vsnprintf getrandom "
           "getentropy arc4random_buf "},
    {"wnn", " fread fread_unlocked "},
    {"w-nn", " __fread_chk __fread_unlocked_chk "},
    {"-wn", " read pread pread64 recv recvfrom "},
    {"wr", " strcpy stpcpy strcat strncat strlcpy strlcat "},
    {"w", " sprintf vsprintf "},
    {"rrn", " memcmp bcmp "},
    {"r-n", " memchr memrchr "},
    {"rn", " memmem "},
    {"rnn", " fwrite fwrite_unlocked "},
    {"-rn", " write pwrite pwrite64 send sendto "},
    {"m", " realloc reallocarray qsort qsort_r kmemdup krealloc kvrealloc "},
};

// Gives "memcpy" for __builtin_memcpy and __builtin___memcpy_chk too.
inline StringRef name_of_callee(const CallExpr *call)
{
    const FunctionDecl *callee = call->getDirectCallee();
    StringRef name = callee && callee->getIdentifier() ? callee->getName() : "";
    name.consume_front("__builtin_");
    // __fread_chk and the like keep their names: they have one more argument before the size.
    if (!starts_with(name, "__fread") && name.consume_back("_chk"))
        name.consume_front("__");
    return name;
}

// A program may use a name such as `send` for a function of its own, which takes its own types.
inline bool fits(const Signature &signature, const CallExpr *call)
{
    for (auto [role, argument] : llvm::zip(signature.roles, call->arguments())) {
        QualType type = argument->getType(), target = type->getPointeeType();
        bool is_buffer = !target.isNull() && (target->isVoidType() || target->isCharType());
        if (role == 'n' ? !type->isIntegerType() : role != '-' && !is_buffer)
            return false;
    }
    return call->getNumArgs() >= signature.roles.size();
}

inline const Signature *signature_of(const CallExpr *call)
{
    static const Signature atomic = {"a", ""};
    StringRef name = name_of_callee(call);
    if (starts_with(name, "__sync_"))
        return &atomic;
    std::string word = (" " + name + " ").str();
    for (const Signature &signature : signatures)
        if (signature.names.contains(word) && fits(signature, call))
            return &signature;
    return nullptr;
}

} // namespace sealed
