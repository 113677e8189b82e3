// Marks or refuses the calls of the C library that read, write or move sealed objects.
#pragma once

#include "places.h"
#include "signatures.h"

#include <llvm/ADT/SetVector.h>

namespace sealed
{

class Library : Component
{
  public:
    using Component::Component;

    static bool copies_or_fills(const CallExpr *call)
    {
        return is_copy(call) || is_fill(call);
    }

    void follow(CallExpr *call)
    {
        if (clears_only_plain_nulls(call))
            return;
        if (is_calloc(call)) {
            if (sizes.measures_sealed(call->getArg(0)) || sizes.measures_sealed(call->getArg(1)))
                untyped.insert(call);
        } else if (!(is_copy(call) && follow_copy(call)) && !(is_fill(call) && follow_fill(call))) {
            refuse_buffers(call);
        }
    }

    // Only the conversion of its result tells what calloc has made.
    void follow(CastExpr *conversion)
    {
        QualType type = sealed_target(conversion);
        if (!type.isNull() || points_to_bytes(conversion))
            follow_allocations(conversion, type);
    }

    // To be called at the end of a function.
    void refuse_untyped_allocations()
    {
        for (const CallExpr *call : untyped)
            tree.refuse(call, "cannot tell what this calloc makes; convert its result "
                              "at once to a pointer to the sealed type");
        untyped.clear();
    }

  private:
    static bool is_copy(const CallExpr *call)
    {
        static const StringRef copies[] = {"memcpy", "memmove", "mempcpy", "memcpy_inline"};
        return call->getNumArgs() >= 3 && llvm::is_contained(copies, name_of_callee(call));
    }

    static bool is_fill(const CallExpr *call)
    {
        StringRef name = name_of_callee(call);
        if (call->getNumArgs() == 2)
            return name == "bzero" || name == "explicit_bzero";
        return call->getNumArgs() > 2 && (name == "memset" || name == "memset_inline");
    }

    static bool is_calloc(const CallExpr *call)
    {
        return call->getNumArgs() == 2 && name_of_callee(call) == "calloc";
    }

    bool writes_zeros(const CallExpr *fill) const
    {
        return fill->getNumArgs() == 2 || sizes.product({fill->getArg(1)}) == 0;
    }

    bool clears_only_plain_nulls(CallExpr *call) const
    {
        return options.plain_null && is_fill(call) && writes_zeros(call) &&
               llvm::none_of(locator.of_pointer(call->getArg(0)), [&](const Place &place) {
                   return !place.root.isNull() && types.seals_zeros(place.root);
               });
    }

    // Gives the node, with a mark if the layout has anything to seal.
    Expr *marked(const char *name, Expr *node, const Layout &layout, QualType type)
    {
        if (layout.runs.empty() || types.refuse_union(node, layout, type))
            return node;
        return tree.marked(name, node, layout);
    }

    // What `pointer` points to, if that holds something sealed; for an array, its elements.
    QualType sealed_target(const Expr *pointer) const
    {
        QualType type = pointer->getType();
        if (!type->isArrayType())
            type = type->getPointeeType();
        if (type.isNull() || !types.holds_sealed(type))
            return {};
        return context.getBaseElementType(type).getUnqualifiedType();
    }

    // The same, through casts and arithmetic, for a function that is given `size` bytes there.
    QualType sealed_origin(Expr *pointer, const Expr *size) const
    {
        const Expr *bare = pointer->IgnoreParenCasts();
        QualType found = sealed_target(bare);
        // Behind a cast, p + 1 may be trailing data of another type, unless the size says not.
        if (!found.isNull() && sizes.is_multiple(size, found))
            return found;
        found = sealed_target(without_void(pointer));
        if (!found.isNull())
            return found;
        for (const Place &place : locator.of_pointer(pointer)) {
            if (place.route != Place::Start)
                return {};
            QualType type = context.getBaseElementType(place.object).getUnqualifiedType();
            if (!found.isNull() && !context.hasSameType(found, type))
                return {};
            found = type;
        }
        return found;
    }

    // Strips conversions to void *.
    static const Expr *without_void(const Expr *pointer)
    {
        const auto *conversion = dyn_cast<CastExpr>(pointer->IgnoreParens());
        return conversion && pointer->getType()->isVoidPointerType()
                   ? without_void(conversion->getSubExpr())
                   : pointer;
    }

    // Marks each calloc whose result `node` may be. With no type, it has made raw bytes.
    void follow_allocations(Stmt *node, QualType type)
    {
        for (Stmt *&child : node->children()) {
            if (!child || !may_yield(node, child))
                continue;
            auto *call = dyn_cast<CallExpr>(child);
            if (!call || !is_calloc(call)) {
                follow_allocations(child, type);
                continue;
            }
            untyped.remove(call);
            if (!type.isNull() && sizes.check({call->getArg(0), call->getArg(1)}, type))
                child = marked(mark::allocated, call, types.layout_of_zeros(type), type);
        }
    }

    bool follow_copy(CallExpr *call)
    {
        const Expr *size = call->getArg(2);
        QualType to = sealed_origin(call->getArg(0), size);
        QualType from = sealed_origin(call->getArg(1), size);
        if (to.isNull() || from.isNull() || !context.hasSameUnqualifiedType(to, from))
            return false;
        if (sizes.check({size}, from))
            call->setArg(1, marked(mark::copied, call->getArg(1), types.layout_of(from), from));
        return true;
    }

    bool follow_fill(CallExpr *call)
    {
        const Expr *size = call->getArg(call->getNumArgs() == 2 ? 1 : 2);
        QualType type = sealed_origin(call->getArg(0), size);
        if (type.isNull())
            return false;
        Layout layout = writes_zeros(call) ? types.layout_of_zeros(type) : types.layout_of(type);
        if (sizes.check({size}, type))
            call->setArg(0, marked(mark::filled, call->getArg(0), layout, type));
        return true;
    }

    // The first sealed value that a function may reach from a place. A function without a size,
    // such as strcpy, is only certain to reach the first byte.
    std::optional<SealedValue> first_reached(const Place &place,
                                             ArrayRef<const Expr *> factors) const
    {
        bool is_of_struct = llvm::any_of(factors, [&](const Expr *each) {
            return sizes.measures_sealed(each) ||
                   any_node(each, [](const Stmt *node) { return isa<OffsetOfExpr>(node); });
        });
        if (place.route == Place::Anywhere)
            return is_of_struct ? types.next_sealed(place.object, 0) : std::nullopt;
        if (std::optional<uint64_t> size = sizes.product(factors))
            return locator.sealed_within(place, *size);
        bool is_scalar =
            !place.object.isNull() && place.object->isScalarType() && !place.object->isCharType();
        bool is_unbounded = place.route == Place::Start || is_scalar || is_of_struct;
        return locator.sealed_within(place, is_unbounded ? UINT64_MAX : 1);
    }

    // A cast of a whole object to char * asks for its encrypted bytes. They can be read, but they
    // mean nothing as another type, or next to those of another object.
    static bool asks_for_bytes(const Expr *pointer, const Place &place, const Expr *other)
    {
        if (!points_to_bytes(without_void(pointer)) ||
            (place.route != Place::Start && place.route != Place::Anywhere))
            return false;
        const Type *type =
            other ? other->IgnoreParenCasts()->getType()->getPointeeOrArrayElementType() : nullptr;
        return !type || type->getBaseElementTypeUnsafe()->isCharType() || type->isVoidType();
    }

    void refuse_buffers(CallExpr *call)
    {
        const Signature *signature = signature_of(call);
        if (!signature)
            return;
        std::vector<const Expr *> factors;
        std::vector<std::pair<char, Expr *>> buffers;
        for (auto [role, argument] : llvm::zip(signature->roles, call->arguments()))
            if (role == 'n')
                factors.push_back(argument);
            else if (role != '-')
                buffers.emplace_back(role, argument);
        for (size_t i = 0; i < buffers.size(); i++)
            if (refuse_buffer(call, buffers[i].first, buffers[i].second,
                              buffers.size() == 2 ? buffers[1 - i].second : nullptr, factors))
                return;
    }

    bool refuse_buffer(const CallExpr *call, char role, Expr *pointer, const Expr *other,
                       ArrayRef<const Expr *> factors)
    {
        Places places = locator.of_pointer(pointer);
        if (QualType type = sealed_target(without_void(pointer));
            !type.isNull() && places.size() == 1 && places[0].route != Place::Start)
            places = {locator.at_start(type)};
        for (const Place &place : places) {
            bool moves_all = role == 'm' && place.route == Place::Start;
            auto value =
                moves_all ? types.next_sealed(place.object, 0) : first_reached(place, factors);
            if (value && !(role == 'r' && asks_for_bytes(pointer, place, other)))
                return tree.refuse(pointer, "cannot follow " + value->name() + " through " +
                                                name_of_callee(call) + "; " + advice(role));
        }
        return false;
    }

    static const char *advice(char role)
    {
        switch (role) {
        case 'm':
            return "move its struct by assignment or memcpy";
        case 'a':
            return "a sealed value cannot be atomic, so guard it with a lock";
        case 'r':
            return "go field by field, or cast its struct to 'char *' to read the encrypted bytes "
                   "into an array of char";
        default:
            return "assign it by its name, and go field by field";
        }
    }

    Sizes sizes{types};
    Locator locator{types};
    // Calls of calloc for sealed objects, until a conversion is seen.
    llvm::SetVector<const CallExpr *> untyped;
};

} // namespace sealed
