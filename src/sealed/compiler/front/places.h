// Tells where a pointer points, as far as its own expression shows through casts and arithmetic.
#pragma once

#include "sizes.h"

#include <clang/Basic/Builtins.h>

namespace sealed
{

struct Place {
    // How the expression computed the address.
    enum Route {
        // It is the start of `object`, which holds sealed values.
        Start,
        // From such a start, by a constant.
        Offset,
        // From such a start, by a variable. So it may be anywhere in `object`.
        Anywhere,
        // From something that is not sealed. A variable offset is assumed to stay within that.
        Plain
    };

    // The type of the outermost object that the expression shows, or null.
    QualType root;
    // From the start of the root. It may lead outside the root, where nothing is known.
    int64_t offset = 0;
    Route route = Plain;
    // The type of the variable, field or element that the expression named last, or null.
    QualType object;
};

// A pointer has at least one place, and one for each arm of a conditional.
using Places = llvm::SmallVector<Place, 1>;
constexpr size_t max_places = 64;

inline bool points_to_bytes(const Expr *pointer)
{
    QualType type = pointer->getType();
    return type->isPointerType() && type->getPointeeType()->isCharType();
}

// Whether the value of `node` may be that of its child.
inline bool may_yield(const Stmt *node, const Stmt *child)
{
    if (const auto *choice = dyn_cast<AbstractConditionalOperator>(node))
        return child != choice->getCond();
    if (const auto *both = dyn_cast<BinaryOperator>(node))
        return (both->isCommaOp() || both->getOpcode() == BO_Assign) && child == both->getRHS();
    if (const auto *block = dyn_cast<CompoundStmt>(node))
        return child == block->getStmtExprResult();
    if (const auto *unary = dyn_cast<UnaryOperator>(node))
        return unary->getOpcode() == UO_Extension;
    return isa<ParenExpr, CastExpr, StmtExpr>(node);
}

// The operand of a cast, or the x of (union u){x}.member, which converts as a cast does.
inline Expr *converted_by(Expr *node)
{
    auto *conversion = dyn_cast<CastExpr>(node);
    if (conversion && conversion->getCastKind() != CK_LValueToRValue)
        return conversion->getSubExpr();
    auto *member =
        dyn_cast<MemberExpr>(conversion ? conversion->getSubExpr()->IgnoreParens() : node);
    if (!member || !member->getBase()->getType()->isUnionType())
        return nullptr;
    Expr *whole = member->getBase()->IgnoreParens();
    auto *literal = dyn_cast<CompoundLiteralExpr>(whole);
    auto *list = literal ? dyn_cast<InitListExpr>(literal->getInitializer()) : nullptr;
    if (list)
        return list->getNumInits() == 1 ? list->getInit(0) : nullptr;
    return isa<CStyleCastExpr>(whole) ? converted_by(whole) : nullptr;
}

class Locator : Component
{
  public:
    using Component::Component;

    // `pointer` may also be an integer that was converted from one.
    Places of_pointer(Expr *pointer) const
    {
        pointer = pointer->IgnoreParens();
        if (Expr *object = addressed_by(pointer))
            return of_object(object);
        Places places = of_operands(pointer);
        QualType target = pointer->getType()->getPointeeType();
        if (places.empty())
            places.emplace_back();
        // A pointer to a plain scalar gives no root, since it may point into a pool of memory.
        if (!target.isNull() && (target->isRecordType() || types.holds_sealed(target)))
            for (Place &place : places)
                if (place.root.isNull())
                    place = at_start(target);
        return places;
    }

    Places of_object(Expr *object) const
    {
        object = object->IgnoreParens();
        if (sealed_field_of(object))
            return {Place()};
        if (auto *member = dyn_cast<MemberExpr>(object))
            return of_member(member);
        Places places;
        auto *unary = dyn_cast<UnaryOperator>(object);
        if (auto *element = dyn_cast<ArraySubscriptExpr>(object))
            places = of_sum(element->getBase(), element->getIdx(), 1);
        else if (unary && unary->getOpcode() == UO_Deref)
            places = of_pointer(unary->getSubExpr());
        else
            return {at_start(object->getType())};
        for (Place &place : places)
            if (place.root.isNull() && object->getType()->isRecordType())
                place = at_start(object->getType());
        return places;
    }

    Place at_start(QualType type) const
    {
        while (type->isArrayType() && !has_size(type))
            type = context.getAsArrayType(type)->getElementType();
        return has_size(type) ? as_object({type, 0, Place::Plain, {}}, type) : Place();
    }

    bool has_size(QualType type) const
    {
        return !type->isIncompleteType() && !type->isFunctionType() && type->isConstantSizeType();
    }

    // The first sealed value in the `size` bytes at a place.
    std::optional<SealedValue> sealed_within(const Place &place, uint64_t size) const
    {
        auto value =
            place.root.isNull() ? std::nullopt : types.next_sealed(place.root, place.offset);
        if (!value || size == 0 ||
            (value->offset > place.offset && uint64_t(value->offset - place.offset) >= size))
            return std::nullopt;
        return value;
    }

  private:
    // The same place, as the start of an object of `type`.
    Place as_object(Place place, QualType type) const
    {
        place.object = type;
        place.route = types.holds_sealed(type) ? Place::Start : Place::Plain;
        return place;
    }

    bool contains(const Place &place, QualType type) const
    {
        return !place.root.isNull() && place.route != Place::Anywhere && has_size(type) &&
               place.offset >= 0 && place.offset + tree.size_of(type) <= tree.size_of(place.root);
    }

    Places of_member(MemberExpr *member) const
    {
        const auto *field = cast<FieldDecl>(member->getMemberDecl());
        QualType record = context.getRecordType(field->getParent());
        Expr *base = member->getBase();
        Places places = member->isArrow() ? of_pointer(base) : of_object(base);
        for (Place &place : places) {
            if (!contains(place, record))
                place = at_start(record);
            place.offset += types.offset_of(field);
            // The other members of a union say nothing of the one that is in use.
            if (record->isUnionType() && types.holds_sealed(record))
                place = at_start(field->getType());
            place = as_object(place, field->getType());
            // A function pointer may stay plain, whatever its type says.
            if (!types.holds_sealed(field))
                place.route = Place::Plain;
        }
        return places;
    }

    Places of_operands(Stmt *node) const
    {
        if (auto *opaque = dyn_cast<OpaqueValueExpr>(node); opaque && opaque->getSourceExpr())
            return of_pointer(opaque->getSourceExpr());
        if (auto *both = dyn_cast<BinaryOperator>(node); both && both->isAdditiveOp())
            return of_arithmetic(both);
        if (auto *call = dyn_cast<CallExpr>(node);
            call && call->getBuiltinCallee() == Builtin::BI__builtin_assume_aligned)
            return of_pointer(call->getArg(0));
        if (Expr *operand = isa<Expr>(node) ? converted_by(cast<Expr>(node)) : nullptr)
            return converted(of_pointer(operand), cast<Expr>(node)->getType()->getPointeeType());
        Places places;
        for (Stmt *child : node->children())
            if (child && !isa<CastExpr>(node) && may_yield(node, child))
                places.append(isa<Expr>(child) ? of_pointer(cast<Expr>(child))
                                               : of_operands(child));
        return places;
    }

    // A cast to a type with sealed values names an object. A variable offset, as from a table, is
    // taken to lead to a field of the type that it is cast to.
    Places converted(Places places, QualType target) const
    {
        if (target.isNull() || target->isVoidType() || target->isCharType())
            return places;
        for (Place &place : places)
            if (types.holds_sealed(target))
                place = contains(place, target) && sealed_within(place, tree.size_of(target))
                            ? as_object(place, target)
                            : at_start(target);
            else if (place.route == Place::Anywhere)
                place = Place();
        return places;
    }

    Places of_arithmetic(BinaryOperator *both) const
    {
        Expr *base = both->getLHS(), *term = both->getRHS();
        bool adds = both->getOpcode() == BO_Add;
        if (!adds && is_address(term))
            return {};
        if (adds && !base->getType()->isPointerType() && is_address(term))
            std::swap(base, term);
        return of_sum(base, term, adds ? 1 : -1);
    }

    // A constant is not an address, even the &((T *)0)->field of a hand-written offsetof.
    bool is_address(const Expr *node) const
    {
        if (node->getType()->isPointerType())
            return true;
        node = node->IgnoreParens();
        if (!node->getType()->isIntegerType() || constant(node))
            return false;
        if (const auto *both = dyn_cast<BinaryOperator>(node); both && both->isAdditiveOp())
            return is_address(both->getLHS()) != is_address(both->getRHS());
        const auto *conversion = dyn_cast<CastExpr>(node);
        return conversion && is_address(conversion->getSubExpr());
    }

    std::optional<int64_t> constant(const Expr *term) const
    {
        Expr::EvalResult result;
        if (!term->EvaluateAsInt(result, context))
            return std::nullopt;
        int64_t value = result.Val.getInt().extOrTrunc(64).getSExtValue();
        return llvm::isInt<32>(value) ? std::optional<int64_t>(value) : std::nullopt;
    }

    Places of_sum(Expr *base, const Expr *term, int sign) const
    {
        QualType unit = base->getType()->getPointeeType();
        if (unit.isNull() || unit->isVoidType())
            unit = context.CharTy;
        Places places;
        for (const Place &place : of_pointer(base))
            if (unit->isCharType())
                places.append(add_bytes(place, term, sign));
            else
                places.push_back(add_elements(place, unit, term, sign));
        return bounded(places);
    }

    Places add_bytes(const Place &place, const Expr *term, int sign) const
    {
        const Expr *bare = Sizes::unwrap(term);
        if (const auto *offset = dyn_cast<OffsetOfExpr>(bare))
            return {add_offsetof(place, offset, sign)};
        Places places;
        const auto *both = dyn_cast<BinaryOperator>(bare);
        if (const auto *choice = dyn_cast<ConditionalOperator>(bare); choice && !constant(term)) {
            places = add_bytes(place, choice->getTrueExpr(), sign);
            places.append(add_bytes(place, choice->getFalseExpr(), sign));
        } else if (both && both->getOpcode() == BO_Add) {
            for (const Place &half : add_bytes(place, both->getLHS(), sign))
                places.append(add_bytes(half, both->getRHS(), sign));
        } else {
            places.push_back(add_elements(place, context.CharTy, term, sign));
        }
        return bounded(places);
    }

    // Limits the number of places, which each conditional in a sum doubles.
    static Places bounded(Places places)
    {
        if (places.size() > max_places) {
            places.resize(max_places);
            places.back() = Place();
        }
        return places;
    }

    // An offsetof tells what type is there, even behind a void *. One that is subtracted is not
    // checked, since list macros apply container_of to the list's head, which is in no element.
    Place add_offsetof(Place place, const OffsetOfExpr *offset, int sign) const
    {
        QualType type = offset->getTypeSourceInfo()->getType();
        if (sign < 0)
            return at_start(type);
        if (!contains(place, context.CharTy) || !types.holds_sealed(place.root) ||
            (place.route == Place::Plain && types.holds_sealed(type)))
            place = at_start(type);
        for (unsigned i = 0; i < offset->getNumComponents(); i++) {
            const OffsetOfNode &step = offset->getComponent(i);
            if (step.getKind() == OffsetOfNode::Field) {
                type = step.getField()->getType();
                place.offset += types.offset_of(step.getField());
            } else {
                type = context.getAsArrayType(type)->getElementType();
                const Expr *index = offset->getIndexExpr(step.getArrayExprIndex());
                place.offset += constant(index).value_or(0) * tree.size_of(type);
            }
        }
        place = as_object(place, type);
        if (place.route == Place::Plain && sealed_within(place, 1))
            place.route = Place::Offset;
        return place;
    }

    Place add_elements(Place place, QualType unit, const Expr *term, int sign) const
    {
        std::optional<int64_t> count = has_size(unit) ? constant(term) : std::nullopt;
        if (place.root.isNull() || place.route == Place::Anywhere || (count && *count == 0))
            return place;
        if (count)
            place.offset += sign * *count * tree.size_of(unit);
        if (types.holds_sealed(unit)) {
            if (count && contains(place, unit))
                return as_object(place, unit);
            // p + 1 may be the next object, or trailing data of any type.
            if (!count || sign * *count != 1)
                return at_start(unit);
        }
        if (place.route == Place::Plain)
            return count ? Place{place.root, place.offset, Place::Plain, {}} : Place();
        if (count)
            return after_constant(place);
        if (place.route == Place::Start)
            place.route = Place::Anywhere;
        return place.route == Place::Anywhere || (sign > 0 && sealed_within(place, 1)) ? place
                                                                                       : Place();
    }

    // A constant offset may lead to the start of an element, or of a nested struct.
    Place after_constant(const Place &place) const
    {
        QualType type = place.root;
        for (int64_t offset = place.offset; !type.isNull() && types.holds_sealed(type);) {
            if (offset == 0)
                return as_object(place, type);
            type = types.part_at(type, offset);
        }
        return {place.root, place.offset, Place::Offset, {}};
    }
};

} // namespace sealed
