// Refuses an expression that reaches the bytes of a sealed value through another type.
#pragma once

#include "places.h"
#include "signatures.h"

namespace sealed
{

class Aliases : Component
{
  public:
    using Component::Component;

    // To be called before anything in `node` is rewritten. Gives whether it has refused a part.
    bool check(Stmt *node)
    {
        if (isa<UnaryExprOrTypeTraitExpr>(node))
            return false;
        if (Expr *chosen = selected_operand(node))
            return check(chosen);
        bool has_refused = false;
        for (Stmt *child : node->children())
            if (child)
                has_refused |=
                    check(child) || (stores_or_passes(node, child) && refuse_escape(child));
        auto *expression = dyn_cast<Expr>(node);
        return has_refused ||
               (expression && (refuse_conversion(expression) || refuse_use(expression)));
    }

    // Refuses a pointer that an offset has moved onto a sealed value, which amounts to &s.field.
    bool refuse_escape(Stmt *node)
    {
        auto *pointer = dyn_cast<Expr>(node);
        if (!pointer || !pointer->getType()->isPointerType() ||
            is_raw(pointer->getType()->getPointeeType()))
            return false;
        for (const Place &place : locator.of_pointer(pointer))
            if (auto value = locator.sealed_within(place, 1); value && place.route == Place::Offset)
                return tree.refuse(pointer, "the address of " + value->name() +
                                                " escapes; pass its struct, or copy its value");
        return false;
    }

  private:
    // The operand that a choice made at compile time selects, or null. Macros choose among casts
    // that way, and the other operands never run.
    Expr *selected_operand(Stmt *node) const
    {
        bool is_true = false;
        if (auto *choice = dyn_cast<ConditionalOperator>(node))
            if (!choice->getCond()->HasSideEffects(context) &&
                choice->getCond()->EvaluateAsBooleanCondition(is_true, context))
                return is_true ? choice->getTrueExpr() : choice->getFalseExpr();
        return isa<GenericSelectionExpr, ChooseExpr>(node) ? cast<Expr>(node)->IgnoreParens()
                                                           : nullptr;
    }

    // Whether the child's value is stored, returned or passed to an unknown function.
    static bool stores_or_passes(const Stmt *node, const Stmt *child)
    {
        if (const auto *call = dyn_cast<CallExpr>(node))
            return signature_of(call) == nullptr;
        if (const auto *both = dyn_cast<BinaryOperator>(node))
            return both->getOpcode() == BO_Assign && child == both->getRHS();
        return isa<DeclStmt, InitListExpr, ReturnStmt>(node);
    }

    // A program uses `volatile char` to read or write the encrypted bytes on purpose.
    static bool is_raw(QualType type)
    {
        return type->isCharType() && type.isVolatileQualified();
    }

    bool refuse_as(const Expr *where, const SealedValue &value, QualType type)
    {
        return tree.refuse(where, "cannot follow " + value.name() + " as part of '" +
                                      type.getUnqualifiedType().getAsString() +
                                      "'; use it by its name, through a pointer to its own type");
    }

    // The first sealed value of `own` that `other`, which starts at `offset` in it, overlaps
    // without having a value there that is sealed in the same way. A copy of a struct takes all
    // its bytes, so a union does not excuse it.
    std::optional<SealedValue> first_mismatch(QualType own, QualType other, int64_t offset,
                                              bool is_copy = false) const
    {
        int64_t end = offset + tree.size_of(other);
        auto value = types.next_sealed(own, offset);
        for (; value && value->offset < end; value = types.next_sealed(own, value->end())) {
            if ((!is_copy && (value->in_union || is_in_union(other, value->offset - offset))) ||
                (value->slot == function_pointer_slot && (may_alias(own) || may_alias(other))))
                continue;
            auto match = types.next_sealed(other, value->offset - offset);
            if (!match || match->offset != value->offset - offset || !(match->slot == value->slot))
                return value;
        }
        return std::nullopt;
    }

    // The attribute says that a pointer to the struct may point to another type, as to Linux's
    // sock.
    static bool may_alias(QualType type)
    {
        const RecordDecl *record = type->getAsRecordDecl();
        return record && record->hasAttr<MayAliasAttr>();
    }

    // A union that has a sealed value is taken to be used through the right member.
    bool is_in_union(QualType type, int64_t offset) const
    {
        for (; !type.isNull(); type = types.part_at(type, offset))
            if (type->isUnionType())
                return types.holds_sealed(type);
        return false;
    }

    // Whether any member of any union puts a plain function pointer at `offset` in `type`.
    bool has_plain_pointer(QualType type, int64_t offset) const
    {
        while (!type.isNull() && !type->isRecordType())
            type = types.part_at(type, offset);
        return !type.isNull() &&
               llvm::any_of(type->getAsRecordDecl()->fields(), [&](const FieldDecl *field) {
                   int64_t inner = offset - types.offset_of(field);
                   if (!Types::is_sealed_function_pointer(types.element_of(field->getType())))
                       return inner >= 0 && has_plain_pointer(field->getType(), inner);
                   return uint64_t(inner) < types.count_of(field->getType()) * word_size &&
                          !types.holds_sealed(field);
               });
    }

    // Whether `type` has room at `offset` that is meant for any object of that size.
    bool is_storage(QualType type, int64_t offset, uint64_t size) const
    {
        for (; !type.isNull(); type = types.part_at(type, offset)) {
            if (type->isUnionType() || type->isIncompleteArrayType())
                return true;
            if (type->isArrayType() && !context.getBaseElementType(type)->isRecordType())
                return types.count_of(type) <= 1 || tree.size_of(type) >= size;
        }
        return false;
    }

    // Refuses to treat the memory at a place as a `type` whose sealed values differ.
    bool refuse_mismatch(const Expr *where, const Place &place, QualType type)
    {
        if (place.root.isNull() || place.route == Place::Anywhere || !locator.has_size(type) ||
            context.getBaseElementType(type)->isCharType())
            return false;
        if (auto value = first_mismatch(place.root, type, place.offset))
            return refuse_as(where, *value, type);
        auto value = first_mismatch(type, place.root, -place.offset);
        if (!value)
            return false;
        int64_t offset = place.offset + value->offset;
        if ((is_storage(place.root, std::max<int64_t>(place.offset, 0), tree.size_of(type)) ||
             is_storage(place.root, offset, tree.size_of(type))) &&
            !has_plain_pointer(place.root, offset))
            return false;
        return tree.refuse(where,
                           "'" + place.root.getUnqualifiedType().getAsString() +
                               "' does not hold " + value->name() +
                               " there; make an object of the sealed type, and assign each field");
    }

    bool refuse_conversion(Expr *node)
    {
        QualType to = node->getType()->getPointeeType();
        Expr *operand = to.isNull() || addressed_by(node) ? nullptr : converted_by(node);
        if (!operand || operand->getType()->isFunctionType())
            return false;
        QualType from = operand->getType()->getPointeeType();
        // A function pointer that is used as a void * is left to Objects::refuse_void_cast().
        if (!from.isNull() &&
            (context.hasSameUnqualifiedType(from, to) ||
             (Types::is_sealed_function_pointer(from) && to->isVoidPointerType())))
            return false;
        for (const Place &place : locator.of_pointer(operand))
            if (refuse_mismatch(node, place, to))
                return true;
        return refuse_inner_conversion(
            node, operand->IgnoreParenCasts()->getType()->getPointeeType(), to);
    }

    // Checks what a pointer to a pointer leads to, as in (struct other **)&pointer.
    bool refuse_inner_conversion(const Expr *where, QualType from, QualType to)
    {
        if (from.isNull() || !from->isPointerType() || !to->isPointerType())
            return false;
        from = from->getPointeeType(), to = to->getPointeeType();
        return (from->isRecordType() && refuse_mismatch(where, locator.at_start(from), to)) ||
               refuse_inner_conversion(where, from, to);
    }

    bool refuse_use(Expr *node)
    {
        if (auto *load = dyn_cast<CastExpr>(node); load && load->getCastKind() == CK_LValueToRValue)
            return refuse_access(load->getSubExpr(), false);
        if (auto *both = dyn_cast<BinaryOperator>(node); both && both->isAssignmentOp())
            return refuse_access(both->getLHS(), true);
        if (auto *unary = dyn_cast<UnaryOperator>(node); unary && unary->isIncrementDecrementOp())
            return refuse_access(unary->getSubExpr(), true);
        auto *atomic = dyn_cast<AtomicExpr>(node);
        return atomic && refuse_access(node, locator.of_pointer(atomic->getPtr()),
                                       atomic->getPtr()->getType()->getPointeeType(), true);
    }

    bool refuse_access(Expr *object, bool is_store)
    {
        // A bit-field may be narrower than its type, and a cast to its struct has been checked.
        return !object->refersToBitField() &&
               refuse_access(object, locator.of_object(object), object->getType(), is_store);
    }

    bool refuse_access(const Expr *where, const Places &places, QualType type, bool is_store)
    {
        if (is_raw(type) || !locator.has_size(type))
            return false;
        for (const Place &place : places) {
            if (place.root.isNull())
                continue;
            std::optional<SealedValue> value;
            if (place.route != Place::Anywhere)
                value = first_mismatch(place.root, type, place.offset, type->isRecordType());
            else if (is_store || !type->isCharType()) // a loop may read the encrypted bytes
                value = types.next_sealed(place.object, 0);
            if (value)
                return refuse_as(where, *value, type);
        }
        return false;
    }

    Locator locator{types};
};

} // namespace sealed
