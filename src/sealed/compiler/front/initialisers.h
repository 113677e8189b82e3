// Marks each sealed value in the initialiser of a local object, so that it is sealed on its way to
// memory. The zeros that the initialiser only implies are spelled out: they need sealing too.
#pragma once

#include "types.h"

#include <functional>

namespace sealed
{

class Initialisers : Component
{
  public:
    Initialisers(Types &all, std::function<Expr *(Expr *)> rewrite_expression)
        : Component(all), rewrite(std::move(rewrite_expression))
    {
    }

    // `type` holds something sealed. Lists are made anew, since clang shares their parts.
    Expr *of_object(Expr *given, QualType type)
    {
        given = unwrap(given);
        if (type->isFunctionPointerType())
            return of_values(given, type, "function pointer", function_pointer_slot, 0);
        if (isa<DesignatedInitUpdateExpr>(given)) {
            tree.error(location_of(given),
                       "cannot follow an initialiser that sets a struct and then "
                       "overrides part of it; assign that part afterwards");
            return given;
        }
        if (!isa<InitListExpr, ImplicitValueInitExpr>(given))
            return rewrite(given);
        return type->isArrayType() ? of_array(given, type) : of_struct(given, type);
    }

  private:
    // The first valid location in `node`. Implied initialisers have none.
    static SourceLocation location_of(const Stmt *node)
    {
        SourceLocation where = node->getBeginLoc();
        for (const Stmt *child : node->children())
            if (child && where.isInvalid())
                where = location_of(child);
        return where;
    }

    static Expr *unwrap(Expr *given)
    {
        auto *list = dyn_cast<InitListExpr>(given);
        if (list && (list->isTransparent() || list->isStringLiteralInit()))
            return unwrap(list->getInit(0));
        return given;
    }

    Expr *item_of(Expr *given, uint64_t index, QualType type) const
    {
        const auto *text = dyn_cast<StringLiteral>(given->IgnoreParens());
        if (text && index < text->getLength())
            return tree.convert(tree.number(text->getCodeUnit(index), text->getBeginLoc()), type);
        auto *list = dyn_cast<InitListExpr>(given);
        if (list && index < list->getNumInits() && list->getInit(index))
            return list->getInit(index);
        return new (context) ImplicitValueInitExpr(type);
    }

    Expr *of_struct(Expr *given, QualType type)
    {
        std::vector<Expr *> parts;
        std::vector<FieldDecl *> fields = initialised_fields(type, dyn_cast<InitListExpr>(given));
        for (const FieldDecl *field : fields) {
            QualType inner = field->getType();
            Expr *each = item_of(given, parts.size(), inner);
            if (is_annotated(field))
                parts.push_back(of_values(each, inner, name_of(field), types.slot_of(field), 0));
            else
                parts.push_back(types.holds_sealed(field) ? of_object(each, inner) : rewrite(each));
        }
        InitListExpr *list = tree.list_of(parts, given, type);
        if (type->isUnionType())
            list->setInitializedFieldInUnion(fields.front());
        return list;
    }

    Expr *of_array(Expr *given, QualType type)
    {
        QualType element = context.getAsArrayType(type)->getElementType();
        const auto *old = dyn_cast<InitListExpr>(given);
        std::vector<Expr *> parts;
        while (old && parts.size() < old->getNumInits())
            parts.push_back(of_object(item_of(given, parts.size(), element), element));
        InitListExpr *list = tree.list_of(parts, given, type);
        list->setArrayFiller(of_object(new (context) ImplicitValueInitExpr(element), element));
        return list;
    }

    // Clang stores an array's values packed, so each mark says how far its slot is from there.
    // `first` is the index of the first value of `given` in the whole field.
    Expr *of_values(Expr *given, QualType type, const std::string &name, Slot slot, uint64_t first)
    {
        given = unwrap(given);
        if (FieldDecl *wrapped = wrapped_by(type)) {
            Expr *value = isa<InitListExpr, ImplicitValueInitExpr>(given)
                              ? item_of(given, 0, wrapped->getType())
                              : tree.member(given, wrapped);
            return tree.list_of({of_values(value, wrapped->getType(), name, slot, first)}, given,
                                type);
        }
        const auto *array = context.getAsConstantArrayType(type);
        if (!array) {
            // One such node stands for many values.
            if (is_embed(given))
                tree.error(location_of(given), "cannot follow #embed into '" + name +
                                                   "'; embed into a plain array, and assign each");
            Layout layout = Layout::of_one_value(name, slot, first * (slot.size() - slot.bytes));
            return tree.marked(mark::initial, rewrite(given), layout);
        }
        QualType element = array->getElementType();
        std::vector<Expr *> parts;
        for (uint64_t i = 0; i < array->getSize().getZExtValue(); i++)
            parts.push_back(of_values(item_of(given, i, element), element, name, slot,
                                      first + i * types.count_of(element)));
        return tree.list_of(parts, given, type);
    }

    std::function<Expr *(Expr *)> rewrite;
};

} // namespace sealed
