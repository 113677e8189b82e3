// Tells which sealed values the size given to memcpy, memset or calloc covers.
#pragma once

#include "objects.h"

namespace sealed
{

// Whether `test` holds for the node, or for any node below it.
inline bool any_node(const Stmt *node, llvm::function_ref<bool(const Stmt *)> test)
{
    return test(node) || llvm::any_of(node->children(), [&](const Stmt *child) {
               return child && any_node(child, test);
           });
}

class Sizes : Component
{
  public:
    using Component::Component;

    // The size is the product of the factors. It must cover an array of `type`, or the start of
    // one object. Any other may cover trailing data, which must not be sealed as more elements.
    bool check(ArrayRef<const Expr *> factors, QualType type)
    {
        Layout layout = types.layout_of(type);
        if (llvm::any_of(factors, [&](const Expr *each) { return is_multiple(each, type); }))
            return true;
        std::optional<uint64_t> size = product(factors);
        bool is_one_object = layout.stride == 0 || (size && *size <= layout.stride);
        if (!is_one_object)
            tree.refuse(factors.back(),
                        "cannot tell how many '" + layout.name + "' this size covers, to set " +
                            types.next_sealed(type, 0)->name() +
                            " in each; write it as a count times sizeof, or end the struct with a "
                            "flexible array");
        else if (auto value = size ? types.next_sealed(type, *size) : std::nullopt;
                 value && uint64_t(value->offset) < *size)
            tree.refuse(factors.back(), "this size ends inside " + value->name() +
                                            "; end it at the offsetof of the next field");
        return is_one_object;
    }

    // Whether a term or factor of `size` is the sizeof a type with sealed values.
    bool measures_sealed(const Expr *size) const
    {
        size = unwrap(size);
        const auto *both = dyn_cast<BinaryOperator>(size);
        if (both && (both->isAdditiveOp() || both->getOpcode() == BO_Mul))
            return measures_sealed(both->getLHS()) || measures_sealed(both->getRHS());
        QualType type = measured(size);
        return !type.isNull() && types.holds_sealed(type);
    }

    // A const variable stands for its initialiser, unless that may name the variable itself.
    static const Expr *unwrap(const Expr *size)
    {
        size = size->IgnoreParenCasts();
        const auto *reference = dyn_cast<DeclRefExpr>(size);
        const auto *variable = reference ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
        if (!variable || !variable->getType().isConstQualified() || !variable->getInit() ||
            any_node(variable->getInit(), [&](const Stmt *node) { return node == reference; }))
            return size;
        return unwrap(variable->getInit());
    }

    bool is_multiple(const Expr *size, QualType type) const
    {
        size = unwrap(size);
        if (const auto *both = dyn_cast<BinaryOperator>(size)) {
            bool left = is_multiple(both->getLHS(), type),
                 right = is_multiple(both->getRHS(), type);
            return both->getOpcode() == BO_Mul ? left || right
                                               : both->isAdditiveOp() && left && right;
        }
        if (const auto *choice = dyn_cast<ConditionalOperator>(size))
            return is_multiple(choice->getTrueExpr(), type) &&
                   is_multiple(choice->getFalseExpr(), type);
        QualType of = measured(size);
        return !of.isNull() && context.hasSameUnqualifiedType(of, type);
    }

    // Gives nothing unless every factor is a constant.
    std::optional<uint64_t> product(ArrayRef<const Expr *> factors) const
    {
        uint64_t total = 1;
        for (const Expr *each : factors) {
            Expr::EvalResult result;
            if (!each->EvaluateAsInt(result, context))
                return std::nullopt;
            total = llvm::SaturatingMultiply(total, result.Val.getInt().getLimitedValue());
        }
        return total;
    }

  private:
    // The type that a sizeof measures (for an array, that of its elements), or null.
    QualType measured(const Expr *size) const
    {
        const auto *of = dyn_cast<UnaryExprOrTypeTraitExpr>(size);
        if (!of || of->getKind() != UETT_SizeOf)
            return {};
        return context.getBaseElementType(of->getTypeOfArgument());
    }
};

} // namespace sealed
