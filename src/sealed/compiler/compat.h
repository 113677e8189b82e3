// All that differs between the versions of clang. No other file tests the version.
#pragma once

#include <clang/Basic/CodeGenOptions.h>
#include <llvm/CodeGen/MachineMemOperand.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InlineAsm.h>

#if LLVM_VERSION_MAJOR >= 17
#include <llvm/TargetParser/Triple.h>
#else
#include <llvm/ADT/Triple.h>
#endif
#if LLVM_VERSION_MAJOR >= 18
#include <clang/AST/Attr.h>
#include <clang/AST/Expr.h>
#endif

namespace clang
{
class Expr;
class FieldDecl;
} // namespace clang

namespace sealed
{

// StringRef has no name for these two that every version accepts.
inline bool starts_with(llvm::StringRef text, llvm::StringRef start)
{
    return text.consume_front(start);
}

inline bool ends_with(llvm::StringRef text, llvm::StringRef end)
{
    return text.consume_back(end);
}

inline bool uses_legacy_pass_manager([[maybe_unused]] const clang::CodeGenOptions &generation)
{
#if LLVM_VERSION_MAJOR >= 15
    return false;
#else
    return generation.LegacyPassManager;
#endif
}

// The operand of inline assembly which says that the next one is a register that it writes.
inline unsigned register_output_flag()
{
#if LLVM_VERSION_MAJOR >= 18
    return llvm::InlineAsm::Flag(llvm::InlineAsm::Kind::RegDef, 1);
#else
    return llvm::InlineAsm::getFlagWord(llvm::InlineAsm::Kind_RegDef, 1);
#endif
}

// The same for a register that it reads.
inline unsigned register_input_flag()
{
#if LLVM_VERSION_MAJOR >= 18
    return llvm::InlineAsm::Flag(llvm::InlineAsm::Kind::RegUse, 1);
#else
    return llvm::InlineAsm::getFlagWord(llvm::InlineAsm::Kind_RegUse, 1);
#endif
}

// The same for an address, which takes `parts` operands.
inline unsigned memory_flag(unsigned parts)
{
    using llvm::InlineAsm;
#if LLVM_VERSION_MAJOR >= 18
    InlineAsm::Flag flag(InlineAsm::Kind::Mem, parts);
    flag.setMemConstraint(InlineAsm::ConstraintCode::m);
    return flag;
#else
    return InlineAsm::getFlagWordForMem(InlineAsm::getFlagWord(InlineAsm::Kind_Mem, parts),
                                        InlineAsm::Constraint_m);
#endif
}

inline uint64_t size_of(const llvm::MachineMemOperand &memory)
{
#if LLVM_VERSION_MAJOR >= 19
    return memory.getSize().getValue().getKnownMinValue();
#else
    return memory.getSize();
#endif
}

// The name of the field that the attribute counted_by gives for an array, or "".
inline llvm::StringRef counted_by([[maybe_unused]] const clang::FieldDecl *array)
{
#if LLVM_VERSION_MAJOR >= 19
    if (const auto *type = array->getType()->getAs<clang::CountAttributedType>())
        return type->getCoupledDecls().front().getDecl()->getName();
#elif LLVM_VERSION_MAJOR == 18
    if (const auto *attribute = array->getAttr<clang::CountedByAttr>())
        return attribute->getCountedByField()->getName();
#endif
    return "";
}

// A template, so that only the front end needs clang's headers for it.
template <typename Block, typename Context, typename Statements>
Block *make_block(const Context &context, const Statements &statements, const Block *like)
{
#if LLVM_VERSION_MAJOR >= 15
    return Block::Create(context, statements, {}, like->getLBracLoc(), like->getRBracLoc());
#else
    return Block::Create(context, statements, like->getLBracLoc(), like->getRBracLoc());
#endif
}

inline bool is_embed([[maybe_unused]] const clang::Expr *value)
{
#if LLVM_VERSION_MAJOR >= 19
    return llvm::isa<clang::EmbedExpr>(value->IgnoreParenImpCasts());
#else
    return false;
#endif
}

} // namespace sealed
