// Tells which fields are sealed and where they are in a type.
#pragma once

#include "layouts.h"
#include "plain.h"

namespace sealed
{

constexpr Slot function_pointer_slot = {word_size, false, function_pointer_key};

inline bool has_annotation(const Decl *declaration, StringRef name)
{
    return llvm::any_of(declaration->specific_attrs<AnnotateAttr>(),
                        [&](const AnnotateAttr *each) { return each->getAnnotation() == name; });
}

inline bool is_annotated(const Decl *declaration)
{
    return has_annotation(declaration, checked_annotation) ||
           has_annotation(declaration, unchecked_annotation);
}

// The one field of a struct that only wraps a number or a pointer, as Linux's kuid_t does; or null.
inline FieldDecl *wrapped_by(QualType type)
{
    const RecordDecl *record = type->getAsRecordDecl();
    if (!record || record->isUnion() || !llvm::hasSingleElement(record->fields()))
        return nullptr;
    FieldDecl *only = *record->field_begin();
    return only->getType()->isScalarType() && !only->isBitField() ? only : nullptr;
}

// One sealed value in an object.
struct SealedValue {
    int64_t offset;
    Slot slot;
    // Null for a function pointer that is in no struct.
    const FieldDecl *field;
    // Then it is there only while its member of the union is in use.
    bool in_union = false;

    int64_t end() const
    {
        return offset + slot.size();
    }

    std::string name() const
    {
        return field ? "sealed field '" + name_of(field) + "'" : "a sealed function pointer";
    }
};

class Types : public Layouts
{
  public:
    using Layouts::Layouts;
    using Layouts::note_slots_in;

    static bool is_sealed_function_pointer(QualType type)
    {
        return options.function_pointers && type->isFunctionPointerType();
    }

    // For a variable or a field of function pointers.
    bool stays_plain(const ValueDecl *declaration) const
    {
        return is_in_system_header(declaration->getCanonicalDecl()) ||
               !why_plain(declaration).empty();
    }

    Slot slot_of(const FieldDecl *field) const
    {
        unsigned bytes = tree.size_of(context.getBaseElementType(field->getType()));
        return {bytes, has_annotation(field, checked_annotation), field_key};
    }

    bool holds_sealed(const FieldDecl *field) const
    {
        return holds_slots(field->getType(), field);
    }

    bool holds_sealed(QualType type) const
    {
        return holds_slots(type);
    }

    bool is_sealed_struct(QualType type) const
    {
        return type->isRecordType() && holds_sealed(type);
    }

    // The first sealed value of `type` that ends after `offset`.
    std::optional<SealedValue> next_sealed(QualType type, int64_t offset,
                                           const FieldDecl *field = nullptr) const
    {
        if (field ? !holds_sealed(field) : !holds_sealed(type))
            return std::nullopt;
        QualType element = context.getBaseElementType(type);
        const RecordDecl *record = is_one_slot(field) ? nullptr : element->getAsRecordDecl();
        Slot slot = is_one_slot(field) ? slot_of(field) : function_pointer_slot;
        int64_t stride = record ? tree.size_of(element) : slot.size();
        if (stride == 0)
            return std::nullopt;
        for (uint64_t i = std::max<int64_t>(offset, 0) / stride; i < count_of(type); i++) {
            if (!record)
                return SealedValue{int64_t(i) * stride, slot, field};
            if (auto value = next_sealed_in(record, offset - int64_t(i) * stride)) {
                value->offset += i * stride;
                return value;
            }
        }
        return std::nullopt;
    }

    Layout layout_of(QualType type) const
    {
        Layout layout = Layouts::layout_of(type);
        add_flexible_array(layout.runs, type);
        return layout;
    }

    // Whether a value that needs the cipher even when it is zero is anywhere in `type`.
    bool seals_zeros(QualType type) const
    {
        return holds_sealed(type) && !layout_of_zeros(type).runs.empty();
    }

    // The values of `type` that are to be sealed once it is filled with zeros.
    Layout layout_of_zeros(QualType type) const
    {
        Layout layout = layout_of(type);
        llvm::erase_if(layout.runs, [](const Run &run) { return run.slot.has_plain_null(); });
        return layout;
    }

    // Of each union in a static object, this has only the member that is initialised.
    Layout layout_of(const VarDecl *variable) const
    {
        QualType type = variable->getType();
        Layout layout = variable->hasInit() ? layout_of(type) : layout_of_zeros(type);
        if (has_union(layout)) {
            layout = {layout.name, 0, {}};
            add_initialised(layout.runs, type, nullptr, 0, variable->getInit());
            add_flexible_array(layout.runs, type);
        }
        return layout;
    }

    // Refuses to copy or fill a union with a sealed value: nothing says which member is in use.
    bool refuse_union(const Expr *where, const Layout &layout, QualType type) const
    {
        auto run = llvm::find_if(layout.runs, [](const Run &each) { return each.in_union; });
        return run != layout.runs.end() &&
               tree.refuse(where, "cannot tell whether " + next_sealed(type, run->offset)->name() +
                                      " is in use in its union; copy or clear the member that is, "
                                      "or make the union a struct");
    }

    // The type of the last element or field that starts at or before `offset`, or null if that is
    // a sealed field. Makes `offset` relative to it.
    QualType part_at(QualType type, int64_t &offset) const
    {
        if (offset < 0 || type->isIncompleteType() || uint64_t(offset) >= tree.size_of(type))
            return {};
        if (const ArrayType *array = context.getAsArrayType(type)) {
            offset %= tree.size_of(array->getElementType());
            return array->getElementType();
        }
        const FieldDecl *last = nullptr;
        if (const RecordDecl *record = type->getAsRecordDecl())
            for (const FieldDecl *field : record->fields())
                if (!is_padding(field) && offset_of(field) <= offset)
                    last = field;
        if (!last || is_annotated(last))
            return {};
        offset -= offset_of(last);
        return last->getType();
    }

    // The struct's flexible array, if it has one with sealed values.
    const FieldDecl *flexible_array_of(QualType type) const
    {
        if (const RecordDecl *record = type->getAsRecordDecl())
            for (const FieldDecl *field : record->fields())
                if (field->getType()->isIncompleteArrayType() && holds_sealed(field))
                    return field;
        return nullptr;
    }

    static bool has_union(const Layout &layout)
    {
        return llvm::any_of(layout.runs, [](const Run &run) { return run.in_union; });
    }

  private:
    std::optional<Slot> slot_for(QualType element, const FieldDecl *field) const override
    {
        if (field && is_annotated(field))
            return slot_of(field);
        if (is_sealed_function_pointer(element) && !(field && stays_plain(field)))
            return function_pointer_slot;
        return std::nullopt;
    }

    bool is_one_slot(const FieldDecl *field) const override
    {
        return field && is_annotated(field);
    }

    void add_flexible_array(std::vector<Run> &runs, QualType type) const
    {
        if (const FieldDecl *array = flexible_array_of(type)) {
            QualType element = context.getAsArrayType(array->getType())->getElementType();
            add_runs(runs, element, array, offset_of(array), {{0, tree.size_of(element)}});
        }
    }

    std::optional<SealedValue> next_sealed_in(const RecordDecl *record, int64_t offset) const
    {
        std::optional<SealedValue> first;
        for (const FieldDecl *inner : record->fields()) {
            auto value = next_sealed(inner->getType(), offset - offset_of(inner), inner);
            if (!value)
                continue;
            value->offset += offset_of(inner);
            if (!record->isUnion())
                return value;
            value->in_union = true;
            if (!first || value->offset < first->offset)
                first = value;
        }
        return first;
    }

    void add_initialised(std::vector<Run> &runs, QualType type, const FieldDecl *field,
                         uint64_t offset, const Expr *given) const
    {
        Layout part;
        add_runs(part.runs, type, field, offset, {});
        if (!has_union(part))
            return llvm::append_range(runs, part.runs);
        const InitListExpr *list = list_in(given);
        auto item = [&](unsigned i) {
            return list && i < list->getNumInits() ? list->getInit(i) : nullptr;
        };
        if (const auto *array = context.getAsConstantArrayType(type)) {
            QualType element = array->getElementType();
            for (unsigned i = 0; i < array->getSize().getZExtValue(); i++)
                add_initialised(runs, element, nullptr, offset + i * tree.size_of(element),
                                item(i));
            return;
        }
        unsigned i = 0;
        for (const FieldDecl *inner : initialised_fields(type, list))
            add_initialised(runs, inner->getType(), inner, offset + offset_of(inner), item(i++));
    }
};

// The base of the front end's other classes: what they all work with.
struct Component {
    explicit Component(Types &all) : tree(all.tree), context(all.context), types(all)
    {
    }

    Tree &tree;
    ASTContext &context;
    Types &types;
};

} // namespace sealed
