// Says which of the fields and static variables that a file keeps functions in are sealed.
#pragma once

#include "objects.h"

namespace sealed
{

class Listing : Component
{
  public:
    using Component::Component;

    // To be called before the declaration is rewritten.
    void declare(Decl *declaration)
    {
        if (!options.function_pointers || types.is_in_system_header(declaration))
            return;
        if (auto *variable = dyn_cast<VarDecl>(declaration); variable && variable->hasInit())
            note_value(variable, variable->getInit());
        else if (auto *function = dyn_cast<FunctionDecl>(declaration);
                 function && function->doesThisDeclarationHaveABody())
            visit(function->getBody());
    }

  private:
    void visit(Stmt *node)
    {
        if (auto *declarations = dyn_cast<DeclStmt>(node)) {
            for (Decl *declaration : declarations->decls())
                declare(declaration);
            return;
        }
        if (auto *list = dyn_cast<InitListExpr>(node); list && list->getType()->isRecordType()) {
            for (auto [field, value] :
                 llvm::zip(initialised_fields(list->getType(), list), list->inits()))
                note_value(field, value);
            return;
        }
        if (auto *both = dyn_cast<BinaryOperator>(node); both && both->getOpcode() == BO_Assign)
            note(declaration_of(both->getLHS()->IgnoreParens()), both->getRHS());
        else if (isa<MemberExpr, DeclRefExpr>(node))
            note(declaration_of(cast<Expr>(node)), cast<Expr>(node));
        for (Stmt *child : node->children())
            if (child)
                visit(child);
    }

    void note_value(const ValueDecl *holder, Expr *value)
    {
        auto *list = dyn_cast_or_null<InitListExpr>(value);
        if (list && !list->getType()->isRecordType()) {
            for (Expr *each : list->inits())
                note_value(holder, each);
        } else if (value && !isa<ImplicitValueInitExpr>(value)) {
            note(holder, value);
            visit(value);
        }
    }

    // `use` is the holder's own name, or a value that it is given.
    void note(const ValueDecl *holder, const Expr *use)
    {
        const auto *variable = dyn_cast_or_null<VarDecl>(holder);
        if (variable ? !variable->hasGlobalStorage() : !isa_and_nonnull<FieldDecl>(holder))
            return;
        QualType own = types.element_of(holder->getType()),
                 given = use->IgnoreParenCasts()->getType();
        bool is_typed = own->isFunctionPointerType();
        if (!(is_typed || (!own->isBooleanType() &&
                           (given->isFunctionType() || given->isFunctionPointerType()))) ||
            !noted.insert(holder->getCanonicalDecl()).second)
            return;
        StringRef reason = is_annotated(holder)                ? ""
                           : types.is_in_system_header(holder) ? "a system header declares it"
                           : is_typed                          ? why_plain(holder)
                                      : "its type is an integer or a pointer to data";
        // Nobody has asked for a union's pointers to stay plain, so those are always reported.
        if (options.list_pointers || (is_typed && !reason.empty() && is_only_in_a_union(holder) &&
                                      !types.is_in_system_header(holder)))
            tree.remark(use->getExprLoc(), "function pointer '" + name_of(holder) + "' " +
                                               (reason.empty() ? "is sealed" : "stays plain: ") +
                                               reason);
    }

    llvm::DenseSet<const Decl *> noted;
};

} // namespace sealed
