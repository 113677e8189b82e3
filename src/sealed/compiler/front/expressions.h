// Tells which object an expression names, and whose address it takes.
#pragma once

#include "tree.h"

namespace sealed
{

// The operand of &, or an array that is used as a pointer.
inline Expr *addressed_by(Stmt *node)
{
    auto *unary = dyn_cast<UnaryOperator>(node);
    if (unary && unary->getOpcode() == UO_AddrOf)
        return unary->getSubExpr()->IgnoreParens();
    auto *conversion = dyn_cast<CastExpr>(node);
    if (conversion && conversion->getCastKind() == CK_ArrayToPointerDecay)
        return conversion->getSubExpr()->IgnoreParens();
    return nullptr;
}

// For *(volatile T *)&x, as in Linux's READ_ONCE(x), the object x. Any other is given back.
inline Expr *without_detour(Expr *object)
{
    auto *unary = dyn_cast<UnaryOperator>(object);
    if (!unary || unary->getOpcode() != UO_Deref)
        return object;
    auto *address = dyn_cast<UnaryOperator>(unary->getSubExpr()->IgnoreParenCasts());
    Expr *named = address ? addressed_by(address) : nullptr;
    return named && named->getType().getCanonicalType().getTypePtr() ==
                        object->getType().getCanonicalType().getTypePtr()
               ? without_detour(named)
               : object;
}

// For a[i], the array a, unless it is a pointer.
inline Expr *array_of(Expr *object)
{
    auto *element = dyn_cast<ArraySubscriptExpr>(object);
    Expr *base = element ? element->getBase()->IgnoreParens() : nullptr;
    return base && isa<CastExpr>(base) ? addressed_by(base) : nullptr;
}

// For s.a[i][j], the field a; for a[i], the variable a.
inline ValueDecl *declaration_of(Expr *object)
{
    if (Expr *array = array_of(object))
        return declaration_of(array);
    if (auto *member = dyn_cast<MemberExpr>(object))
        return member->getMemberDecl();
    auto *reference = dyn_cast<DeclRefExpr>(object);
    return reference ? reference->getDecl() : nullptr;
}

inline void find_addressed(Stmt *node, llvm::DenseSet<const Decl *> &variables)
{
    if (auto *reference = dyn_cast_or_null<DeclRefExpr>(addressed_by(node)))
        variables.insert(reference->getDecl());
    for (Stmt *child : node->children())
        if (child)
            find_addressed(child, variables);
}

} // namespace sealed
