// Tells which expressions name a sealed value, and which uses of one cannot be followed.
#pragma once

#include "expressions.h"
#include "types.h"

namespace sealed
{

inline const FieldDecl *sealed_field_of(Expr *object);

// For s.uid.val, where uid is sealed and only wraps val, gives s.uid. Otherwise gives null.
inline Expr *sealed_wrapper_of(Expr *object)
{
    auto *member = dyn_cast<MemberExpr>(object);
    Expr *base = member && !member->isArrow() ? member->getBase()->IgnoreParens() : nullptr;
    return base && sealed_field_of(without_detour(base)) ? base : nullptr;
}

inline const FieldDecl *sealed_field_of(Expr *object)
{
    if (Expr *wrapper = sealed_wrapper_of(object))
        return sealed_field_of(without_detour(wrapper));
    const auto *field = dyn_cast_or_null<FieldDecl>(declaration_of(object));
    return field && is_annotated(field) ? field : nullptr;
}

class Objects : Component
{
  public:
    using Component::Component;

    // To be called with a function's body before anything is asked about its variables.
    void note_addresses(Stmt *body)
    {
        find_addressed(body, addressed);
    }

    // A function pointer is a plain value, like any that was loaded, if it is a parameter or a
    // local variable with no address.
    bool holds_sealed(const VarDecl *variable) const
    {
        QualType type = variable->getType();
        if (!types.holds_sealed(type))
            return false;
        if (context.getBaseElementType(type)->isRecordType())
            return true;
        if (isa<ParmVarDecl>(variable))
            return false;
        if (variable->hasGlobalStorage())
            return !types.stays_plain(variable) && !is_for_loader(variable);
        return type->isArrayType() || addressed.count(variable) || variable->hasAttr<CleanupAttr>();
    }

    bool is_sealed_function_pointer(Expr *object) const
    {
        return object->isLValue() && Types::is_sealed_function_pointer(object->getType()) &&
               object == object->IgnoreParens() && !is_plain_function_pointer(object);
    }

    // For a function pointer that has a name, or an array of them.
    bool is_plain_function_pointer(Expr *object) const
    {
        const ValueDecl *declaration = declaration_of(object);
        if (!declaration || !Types::is_sealed_function_pointer(types.element_of(object->getType())))
            return false;
        const auto *variable = dyn_cast<VarDecl>(declaration);
        return variable ? !holds_sealed(variable) : types.stays_plain(declaration);
    }

    // Refuses the address of a sealed field, since its users would skip the cipher. Also refuses
    // that of a plain function pointer, since its users would apply the cipher.
    bool refuse_address(Expr *object)
    {
        if (const FieldDecl *field = sealed_field_of(object))
            return tree.refuse(object, "the address of sealed field '" + name_of(field) +
                                           "' escapes; pass its struct, or copy its value");
        return is_plain_function_pointer(object) &&
               tree.refuse(object, "function pointer '" + declaration_of(object)->getName() +
                                       "' is not sealed, so its address cannot be taken; copy it "
                                       "to a variable");
    }

    void refuse_by_value(QualType type, SourceLocation where)
    {
        if (types.is_sealed_struct(type))
            tree.error(where, "'" + type.getUnqualifiedType().getAsString() +
                                  "' holds sealed values, so it cannot be passed or returned by "
                                  "value; use a pointer");
    }

    // Allows an argument of memcpy, memset or the like to be converted to void *.
    void allow_casts(const Expr *argument)
    {
        if (const auto *conversion = dyn_cast<CastExpr>(argument->IgnoreParens())) {
            allowed_casts.insert(conversion);
            allow_casts(conversion->getSubExpr());
        }
    }

    // Refuses *(void **)&function = dlsym(...), and load(&function) where load takes a void *.
    void refuse_void_cast(CastExpr *conversion)
    {
        QualType to = conversion->getType()->getPointeeType();
        QualType from = conversion->getSubExpr()->getType()->getPointeeType();
        if (to.isNull() || from.isNull() || !Types::is_sealed_function_pointer(from))
            return;
        const auto *address = dyn_cast<UnaryOperator>(conversion->getSubExpr()->IgnoreParens());
        bool is_writable = to->isVoidType() && !to.isConstQualified() && address &&
                           address->getOpcode() == UO_AddrOf && !allowed_casts.count(conversion);
        if (to->isVoidPointerType() || is_writable)
            tree.refuse(conversion, "cannot follow a sealed function pointer as a "
                                    "'void *'; cast its value, not its address");
    }

    // The initialiser of a static object runs no code, but it can take addresses.
    void check_constant(Stmt *node)
    {
        Expr *object = addressed_by(node);
        if (object && refuse_address(object))
            return;
        while (auto *member = dyn_cast_or_null<MemberExpr>(object))
            object = member->getBase()->IgnoreParens();
        if (isa_and_nonnull<CompoundLiteralExpr>(object) && types.holds_sealed(object->getType()))
            tree.error(object->getBeginLoc(),
                       "cannot seal a static compound literal; make it a variable");
        if (isa<UnaryExprOrTypeTraitExpr>(node))
            return;
        check_offsetof(node);
        if (auto *conversion = dyn_cast<CastExpr>(node))
            refuse_void_cast(conversion);
        for (Stmt *child : node->children())
            if (child)
                check_constant(child);
    }

    // Clang would compute an offset into a sealed array from the plain size of its elements.
    void check_offsetof(const Stmt *node)
    {
        const auto *offset = dyn_cast<OffsetOfExpr>(node);
        for (unsigned i = 0; offset && i + 1 < offset->getNumComponents(); i++) {
            const OffsetOfNode &component = offset->getComponent(i);
            if (component.getKind() == OffsetOfNode::Field && is_annotated(component.getField()))
                tree.error(offset->getBeginLoc(), "offsetof cannot reach into sealed array '" +
                                                      name_of(component.getField()) +
                                                      "'; take that of the whole field");
        }
    }

  private:
    static bool is_for_loader(const VarDecl *variable)
    {
        const auto *section = variable->getAttr<SectionAttr>();
        StringRef name = section ? section->getName() : "";
        return starts_with(name, ".init_array") || starts_with(name, ".fini_array") ||
               name == ".preinit_array";
    }

    llvm::DenseSet<const Decl *> addressed;
    llvm::DenseSet<const CastExpr *> allowed_casts;
};

} // namespace sealed
