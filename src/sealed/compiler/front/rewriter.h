// Walks each declaration before clang makes code of it, and puts in the marks.
#pragma once

#include "aliases.h"
#include "initialisers.h"
#include "library.h"
#include "objects.h"
#include "structs.h"

namespace sealed
{

class Rewriter : Component
{
  public:
    using Component::Component;

    void declare(Decl *declaration)
    {
        if (is_annotated(declaration))
            tree.error(declaration->getLocation(),
                       "only a field of a struct can be sealed; put this in one");
        if (auto *function = dyn_cast<FunctionDecl>(declaration))
            declare_function(function);
        else if (auto *variable = dyn_cast<VarDecl>(declaration))
            declare_variable(variable);
    }

    // Asks the back end for a constructor that seals the object.
    void define_static(VarDecl *variable)
    {
        if (!objects.holds_sealed(variable))
            return;
        Layout layout = types.layout_of(variable);
        if (layout.runs.empty())
            return;
        if (variable->getTLSKind() != VarDecl::TLS_None)
            tree.error(variable->getLocation(), "nothing could seal each thread's copy of '" +
                                                    variable->getName() + "'; allocate it");
        else if (variable->isWeak())
            tree.error(variable->getLocation(), "each weak definition of '" + variable->getName() +
                                                    "' would seal it again; define it once");
        std::string text = static_annotation + layout.text();
        variable->addAttr(AnnotateAttr::CreateImplicit(context, text, nullptr, 0));
    }

  private:
    void declare_function(FunctionDecl *function)
    {
        for (ParmVarDecl *parameter : function->parameters())
            if (is_annotated(parameter))
                declare(parameter);
        if (!function->doesThisDeclarationHaveABody())
            return;
        objects.refuse_by_value(function->getReturnType(), function->getLocation());
        for (const ParmVarDecl *parameter : function->parameters())
            objects.refuse_by_value(parameter->getType(), parameter->getLocation());
        aliases.check(function->getBody());
        objects.note_addresses(function->getBody());
        rewrite(function->getBody());
        library.refuse_untyped_allocations();
        replacements.clear();
    }

    void declare_variable(VarDecl *variable)
    {
        Structs(types).refuse_atomic(variable);
        Expr *given = variable->getInit();
        if (given && variable->isFileVarDecl() && !aliases.check(given))
            aliases.refuse_escape(given);
        if (variable->hasGlobalStorage()) {
            if (given)
                objects.check_constant(given);
            if (variable->isThisDeclarationADefinition() == VarDecl::Definition)
                define_static(variable);
        } else if (given) {
            variable->setInit(objects.holds_sealed(variable)
                                  ? initialisers.of_object(given, variable->getType())
                                  : cast<Expr>(rewrite(given)));
        }
        if (Expr *made = variable->getInit())
            replacements[made] = made;
    }

    // Gives the node's replacement. A node with several parents is rewritten only once.
    Stmt *rewrite(Stmt *node)
    {
        if (Stmt *known = replacements.lookup(node))
            return known;
        Stmt *result = node;
        if (auto *expression = dyn_cast<Expr>(node)) {
            result = rewrite_expression(expression);
        } else {
            if (auto *declarations = dyn_cast<DeclStmt>(node))
                for (Decl *declaration : declarations->decls())
                    declare(declaration);
            rewrite_parts(node);
        }
        return replacements[node] = result;
    }

    void rewrite_parts(Stmt *node)
    {
        auto *literal = dyn_cast<CompoundLiteralExpr>(node);
        if (literal && types.holds_sealed(literal->getType())) {
            literal->setInitializer(
                initialisers.of_object(literal->getInitializer(), literal->getType()));
            return;
        }
        const auto *selection = dyn_cast<GenericSelectionExpr>(node);
        for (Stmt *&child : node->children())
            if (child && (!selection || child == selection->getResultExpr()))
                child = rewrite(child);
    }

    Expr *rewrite_expression(Expr *node)
    {
        const auto *size = dyn_cast<UnaryExprOrTypeTraitExpr>(node);
        if (size && !size->getTypeOfArgument()->isVariableArrayType())
            return node;
        if (Expr *object = addressed_by(node)) {
            if (!objects.refuse_address(object))
                rewrite_parts(object);
            return node;
        }
        if (Expr *unwrapped = unwrap(node))
            return tree.list_of({cast<Expr>(rewrite(unwrapped))}, node, node->getType());
        Expr *named = without_detour(node);
        if (const FieldDecl *field = sealed_field_of(named)) {
            Slot slot = types.slot_of(field);
            return access(node, sealed_address(named, slot), name_of(field), slot);
        }
        if (objects.is_plain_function_pointer(named)) {
            rewrite_plain(named);
            return node;
        }
        bool is_function_pointer = objects.is_sealed_function_pointer(node);
        const ValueDecl *declaration = declaration_of(node);
        if (auto *call = dyn_cast<CallExpr>(node); call && Library::copies_or_fills(call))
            for (const Expr *argument : call->arguments())
                objects.allow_casts(argument);
        rewrite_parts(node);
        if (is_function_pointer) {
            const auto *field = dyn_cast_or_null<FieldDecl>(declaration);
            std::string name = declaration ? declaration->getName().str() : "function pointer";
            return access(node, tree.address_of(node), field ? name_of(field) : name,
                          function_pointer_slot);
        }
        follow(node);
        return node;
    }

    // The array of a subscript is left as it is, since its address goes nowhere else.
    void rewrite_plain(Expr *object)
    {
        Expr *array = array_of(object);
        if (!array)
            return rewrite_parts(object);
        for (Stmt *&child : object->children())
            if (child == cast<ArraySubscriptExpr>(object)->getIdx())
                child = rewrite(child);
        rewrite_plain(array);
    }

    // For a load or an assignment of a sealed struct that wraps one value, gives that of the value.
    Expr *unwrap(Expr *node)
    {
        FieldDecl *wrapped = wrapped_by(node->getType());
        if (!wrapped)
            return nullptr;
        auto is_sealed = [](Expr *each) {
            return sealed_field_of(without_detour(each->IgnoreParens())) != nullptr;
        };
        QualType type = wrapped->getType().getUnqualifiedType();
        if (auto *load = dyn_cast<CastExpr>(node);
            load && load->getCastKind() == CK_LValueToRValue && is_sealed(load->getSubExpr()))
            return tree.make_cast(tree.member(load->getSubExpr(), wrapped), type,
                                  CK_LValueToRValue);
        auto *both = dyn_cast<BinaryOperator>(node);
        if (!both || both->getOpcode() != BO_Assign || !is_sealed(both->getLHS()))
            return nullptr;
        return BinaryOperator::Create(context, tree.member(both->getLHS(), wrapped),
                                      tree.member(both->getRHS(), wrapped), BO_Assign, type,
                                      VK_PRValue, OK_Ordinary, both->getOperatorLoc(), {});
    }

    Expr *access(Expr *object, Expr *address, const std::string &name, Slot slot)
    {
        return tree.marked_object(mark::access, object, address, Layout::of_one_value(name, slot));
    }

    Expr *sealed_address(Expr *object, Slot slot)
    {
        if (Expr *wrapper = sealed_wrapper_of(object))
            return sealed_address(without_detour(wrapper), slot);
        if (Expr *array = array_of(object)) {
            auto *index = cast<Expr>(rewrite(cast<ArraySubscriptExpr>(object)->getIdx()));
            return tree.indexed(sealed_address(array, slot), index,
                                types.count_of(object->getType()) * slot.size());
        }
        refuse_temporary(cast<MemberExpr>(object));
        rewrite_parts(object);
        return tree.address_of(object);
    }

    void refuse_temporary(const MemberExpr *member)
    {
        const auto *field = cast<FieldDecl>(member->getMemberDecl());
        if (!member->isLValue() && types.holds_sealed(field))
            tree.refuse(member, "cannot follow '" + name_of(field) +
                                    "' in a temporary; assign the struct first");
    }

    Expr *copied(Expr *object)
    {
        Layout layout = types.layout_of(object->getType());
        if (types.refuse_union(object, layout, object->getType()))
            return object;
        return tree.marked_object(mark::copied, object, tree.address_of(object), layout);
    }

    // Marks or refuses a copy or a call, once its operands are rewritten.
    void follow(Expr *node)
    {
        objects.check_offsetof(node);
        if (auto *conversion = dyn_cast<CastExpr>(node)) {
            if (conversion->getCastKind() == CK_LValueToRValue &&
                types.is_sealed_struct(node->getType()))
                conversion->setSubExpr(copied(conversion->getSubExpr()));
            objects.refuse_void_cast(conversion);
            library.follow(conversion);
        } else if (auto *assignment = dyn_cast<BinaryOperator>(node)) {
            // In a = b = c, clang copies from b.
            if (assignment->getOpcode() == BO_Assign && types.is_sealed_struct(node->getType()))
                assignment->setLHS(copied(assignment->getLHS()));
        } else if (auto *call = dyn_cast<CallExpr>(node)) {
            objects.refuse_by_value(call->getType(), call->getExprLoc());
            for (const Expr *argument : call->arguments())
                objects.refuse_by_value(argument->getType(), argument->getExprLoc());
            library.follow(call);
        } else if (auto *member = dyn_cast<MemberExpr>(node)) {
            refuse_temporary(member);
        } else if (isa<VAArgExpr>(node)) {
            objects.refuse_by_value(node->getType(), node->getExprLoc());
        } else if (auto *atomic = dyn_cast<AtomicExpr>(node)) {
            if (types.holds_sealed(atomic->getPtr()->getType()->getPointeeType()))
                tree.refuse(node, "a sealed value cannot be atomic; guard it with a lock");
        }
    }

    Objects objects{types};
    Library library{types};
    Aliases aliases{types};
    Initialisers initialisers{types, [this](Expr *each) { return cast<Expr>(rewrite(each)); }};
    llvm::DenseMap<Stmt *, Stmt *> replacements;
};

} // namespace sealed
