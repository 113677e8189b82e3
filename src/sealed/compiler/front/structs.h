// Checks each struct that has sealed fields as it is defined, and makes room for them.
#pragma once

#include "types.h"

namespace sealed
{

constexpr uint64_t max_field_values = 4096;

class Structs : Component
{
  public:
    using Component::Component;

    void refuse_atomic(const ValueDecl *declaration)
    {
        QualType element = context.getBaseElementType(declaration->getType());
        if (element->isAtomicType() && types.holds_sealed(element))
            tree.error(declaration->getLocation(),
                       "a sealed value cannot be atomic; guard it with a lock");
    }

    // To be called when a struct is complete, before anything asks for its size.
    void define(RecordDecl *record)
    {
        std::vector<FieldDecl *> fields(record->field_begin(), record->field_end());
        bool widens = false;
        for (FieldDecl *field : fields) {
            refuse_atomic(field);
            refuse_sealed_count(field);
            if (!is_annotated(field) && !types.holds_sealed(field))
                continue;
            if (const char *reason = why_unsealable(field)) {
                tree.error(field->getLocation(), "cannot seal '" + name_of(field) + "': " + reason);
                field->dropAttr<AnnotateAttr>();
                continue;
            }
            types.note_slots_in(record);
            widens |= is_annotated(field);
        }
        if (!widens)
            return;
        // A struct can only be added to at its end, so each field moves there in turn.
        for (FieldDecl *field : fields) {
            record->removeDecl(field);
            record->addDecl(field);
            if (is_annotated(field))
                widen(field);
        }
    }

  private:
    // Clang reads such a count by itself, and would take the encrypted bytes for the array's bound.
    void refuse_sealed_count(const FieldDecl *array)
    {
        StringRef count = counted_by(array);
        if (count.empty())
            return;
        // The count may be in an anonymous struct beside the array, or in one around it.
        for (const auto *record = array->getParent(); record;
             record = dyn_cast<RecordDecl>(record->getLexicalParent()))
            for (const NamedDecl *found : record->lookup(&context.Idents.get(count))) {
                if (const auto *inner = dyn_cast<IndirectFieldDecl>(found))
                    found = inner->getAnonField();
                if (is_annotated(found))
                    tree.error(array->getLocation(), "counted_by cannot read sealed field '" +
                                                         count + "'; remove that attribute");
                return;
            }
    }

    const char *why_unsealable(const FieldDecl *field) const
    {
        const RecordDecl *record = field->getParent();
        QualType type = field->getType(), element = context.getBaseElementType(type);
        if (record->isUnion() && is_annotated(field))
            return "a copy of a union could not tell which member is in use; make it a struct";
        bool is_flexible = type->isIncompleteArrayType();
        if (types.count_of(type) == 0 || types.flexible_array_of(element) ||
            (is_flexible && (is_annotated(field) || Types::has_union(types.layout_of(element)))))
            return "its length is unknown; give it one, or point to an array of its own";
        if (record->hasAttr<PackedAttr>() || record->hasAttr<MaxFieldAlignmentAttr>() ||
            record->hasAttr<MSStructAttr>() || field->hasAttr<PackedAttr>())
            return "a sealed value must be aligned; do not pack the struct";
        if (!is_annotated(field))
            return nullptr;
        if (has_annotation(field, checked_annotation) &&
            has_annotation(field, unchecked_annotation))
            return "it has both annotations; choose one";
        if (field->isBitField())
            return "it is a bit-field; give it a whole integer";
        if (const FieldDecl *wrapped = wrapped_by(element); wrapped && !types.holds_sealed(element))
            element = tree.size_of(wrapped->getType()) == tree.size_of(element) ? wrapped->getType()
                                                                                : element;
        if (!(element->isIntegerType() || element->isPointerType()) || element->isBitIntType() ||
            tree.size_of(element) > word_size)
            return "only integers and pointers of up to 64 bits, and arrays of them, can be sealed";
        if (types.count_of(type) > max_field_values)
            return "it has more than 4096 elements; keep that much in a vault";
        return nullptr;
    }

    // The field keeps its type, so that clang checks its uses as usual. Unnamed bit-fields after it
    // take up the rest of its room, and initialisers skip those.
    void widen(FieldDecl *field)
    {
        auto *aligned = AlignedAttr::CreateImplicit(context, true, tree.number(word_size));
        aligned->setAttributeSpellingListIndex(AlignedAttr::GNU_aligned);
        field->addAttr(aligned);
        QualType type = field->getType();
        uint64_t room = types.count_of(type) * types.slot_of(field).size() - tree.size_of(type);
        for (uint64_t i = 0; i < room % word_size; i++)
            pad(field, context.UnsignedCharTy, 8);
        for (uint64_t i = 0; i < room / word_size; i++)
            pad(field, context.UnsignedLongTy, 64);
        // Without this, a write to a bit-field that follows would rewrite the padding too.
        pad(field, context.UnsignedCharTy, 0);
    }

    void pad(FieldDecl *field, QualType type, unsigned bits)
    {
        SourceLocation where = field->getLocation();
        auto *padding = FieldDecl::Create(context, field->getParent(), where, where, nullptr, type,
                                          context.getTrivialTypeSourceInfo(type, where),
                                          tree.number(bits, where), false, ICIS_NoInit);
        padding->setImplicit();
        padding->setAccess(field->getAccess());
        field->getParent()->addDecl(padding);
    }
};

} // namespace sealed
