// Tells which of a program's own function pointers stay plain, and why.
#pragma once

#include "tree.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/GlobPattern.h>
#include <llvm/Support/LineIterator.h>
#include <llvm/Support/MemoryBuffer.h>

namespace sealed
{

// A name for messages and lists, such as "account.uid" for a field.
inline std::string name_of(const ValueDecl *declaration)
{
    StringRef own = declaration->getIdentifier() ? declaration->getName() : "(unnamed)";
    for (const auto *record = dyn_cast<RecordDecl>(declaration->getDeclContext()); record;
         record = dyn_cast<RecordDecl>(record->getLexicalParent())) {
        const NamedDecl *named = record;
        if (!record->getIdentifier())
            named = record->getTypedefNameForAnonDecl();
        if (named)
            return (named->getName() + "." + own).str();
    }
    return own.str();
}

struct PlainPointer {
    llvm::GlobPattern names;
    StringRef reason;
};

inline std::vector<PlainPointer> plain_pointers;

// Each line has a name, in which * matches anything, and then the reason.
inline llvm::Error read_plain_pointers(StringRef path)
{
    static std::vector<std::unique_ptr<llvm::MemoryBuffer>> files;
    auto file = llvm::MemoryBuffer::getFile(path);
    if (!file)
        return llvm::createFileError(path, file.getError());
    files.push_back(std::move(*file));
    for (llvm::line_iterator line(*files.back()); !line.is_at_end(); ++line) {
        StringRef text = *line;
        text.consume_front("\xef\xbb\xbf");
        auto [name, reason] = llvm::getToken(text);
        if (name.empty() || name.front() == '#')
            continue;
        auto names = llvm::GlobPattern::create(name);
        if (!names)
            return llvm::createFileError(path, line.line_number(), names.takeError());
        if (reason.trim().empty() || name.contains('\0'))
            return llvm::createFileError(
                path, line.line_number(),
                llvm::createStringError(std::errc::invalid_argument,
                                        "a line has a name and then a reason, in UTF-8"));
        plain_pointers.push_back({std::move(*names), reason.trim()});
    }
    return llvm::Error::success();
}

// A struct with no tag that is defined in a union is used nowhere else.
inline bool is_only_in_a_union(const ValueDecl *declaration)
{
    const auto *record = dyn_cast<RecordDecl>(declaration->getDeclContext());
    while (record && !record->isUnion() && !record->getIdentifier())
        record = dyn_cast<RecordDecl>(record->getLexicalParent());
    return record && record->isUnion();
}

// For a field or a static variable. Gives "" if it is to be sealed.
inline StringRef why_plain(const ValueDecl *declaration)
{
    if (is_only_in_a_union(declaration))
        return "it is in a union, whose copy could not tell which member is in use";
    std::string name = plain_pointers.empty() ? "" : name_of(declaration);
    for (const PlainPointer &listed : plain_pointers)
        if (listed.names.match(name))
            return listed.reason;
    return "";
}

} // namespace sealed
