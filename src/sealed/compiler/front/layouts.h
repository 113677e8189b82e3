// Finds the slots in a type: the values that the plug-in guards, at any depth of structs and
// arrays.
#pragma once

#include "tree.h"

#include <clang/AST/RecordLayout.h>
#include <clang/Basic/SourceManager.h>

namespace sealed
{

inline bool is_padding(const FieldDecl *field)
{
    return field->isBitField() && !field->getIdentifier();
}

// The list that initialises an object, also by way of a compound literal; or null.
inline const InitListExpr *list_in(const Expr *given)
{
    given = given ? given->IgnoreParenImpCasts() : nullptr;
    if (const auto *literal = dyn_cast_or_null<CompoundLiteralExpr>(given))
        return list_in(literal->getInitializer());
    return dyn_cast_or_null<InitListExpr>(given);
}

// The fields that a list has values for, in its order. With no list, they are those set to zero.
inline std::vector<FieldDecl *> initialised_fields(QualType type, const InitListExpr *list)
{
    if (list && list->getInitializedFieldInUnion())
        return {const_cast<FieldDecl *>(list->getInitializedFieldInUnion())};
    std::vector<FieldDecl *> fields;
    for (FieldDecl *field : type->getAsRecordDecl()->fields())
        if (!is_padding(field) && !field->getType()->isIncompleteArrayType() &&
            !(type->isUnionType() && !fields.empty()))
            fields.push_back(field);
    return fields;
}

class Layouts
{
  public:
    explicit Layouts(Tree &nodes) : tree(nodes), context(nodes.context)
    {
    }

    virtual ~Layouts() = default;

    Tree &tree;
    ASTContext &context;

    // The libraries behind system headers were not built with the plug-in.
    bool is_in_system_header(const Decl *declaration) const
    {
        return context.getSourceManager().isInSystemHeader(declaration->getLocation());
    }

    // The number of innermost elements of an array; 1 for anything else.
    uint64_t count_of(QualType type) const
    {
        const auto *array = context.getAsConstantArrayType(type);
        return array ? context.getConstantArrayElementCount(array) : 1;
    }

    int64_t offset_of(const FieldDecl *field) const
    {
        return context.getFieldOffset(field) / context.getCharWidth();
    }

    // What is left of a type without its arrays and _Atomic.
    QualType element_of(QualType type) const
    {
        return context.getBaseElementType(type).getAtomicUnqualifiedType();
    }

    // `field` is the one that has this type, if any.
    bool holds_slots(QualType type, const FieldDecl *field = nullptr) const
    {
        QualType element = element_of(type);
        const RecordDecl *record = element->getAsRecordDecl();
        return record ? holders.count(record->getCanonicalDecl()) || is_one_slot(field)
                      : slot_for(element, field).has_value();
    }

    // For an array, this is the layout of one element.
    Layout layout_of(QualType type) const
    {
        QualType element = context.getBaseElementType(type).getUnqualifiedType();
        const RecordDecl *record = element->getAsRecordDecl();
        Layout layout = {element.getAsString(), tree.size_of(element), {}};
        if (record && record->hasFlexibleArrayMember())
            layout.stride = 0;
        add_runs(layout.runs, element, nullptr, 0, {});
        return layout;
    }

  protected:
    // How a value that is neither a struct nor an array is guarded, if it is.
    virtual std::optional<Slot> slot_for(QualType element, const FieldDecl *field) const = 0;

    // Whether a field is guarded as one value, even if it is a struct.
    virtual bool is_one_slot(const FieldDecl *) const
    {
        return false;
    }

    void note_slots_in(const RecordDecl *record)
    {
        holders.insert(record->getCanonicalDecl());
    }

    void add_runs(std::vector<Run> &runs, QualType type, const FieldDecl *field, uint64_t offset,
                  std::vector<Repeat> repeats, bool in_union = false) const
    {
        if (!holds_slots(type, field) || type->isIncompleteArrayType())
            return;
        QualType element = element_of(type);
        const RecordDecl *record = element->getAsRecordDecl();
        if (!record || is_one_slot(field)) {
            if (std::optional<Slot> slot = slot_for(element, field))
                runs.push_back({offset, *slot, count_of(type), repeats, in_union});
            return;
        }
        if (count_of(type) != 1)
            repeats.push_back({count_of(type), tree.size_of(element)});
        for (const FieldDecl *inner : record->fields())
            add_runs(runs, inner->getType(), inner, offset + offset_of(inner), repeats,
                     in_union || record->isUnion());
    }

  private:
    llvm::DenseSet<const Decl *> holders;
};

} // namespace sealed
