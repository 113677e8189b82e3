// Makes the nodes that the front end adds to clang's syntax tree, and reports its errors.
#pragma once

#include "../compat.h"
#include "../marks.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Expr.h>

#include <optional>

namespace sealed
{
using namespace clang;

class Tree
{
  public:
    explicit Tree(ASTContext &ast) : context(ast)
    {
    }

    ASTContext &context;

    void error(SourceLocation where, const llvm::Twine &message)
    {
        DiagnosticsEngine &engine = context.getDiagnostics();
        engine.Report(where, engine.getCustomDiagID(DiagnosticsEngine::Error, "%0"))
            << message.str();
        own_errors++;
    }

    void remark(SourceLocation where, const llvm::Twine &message) const
    {
        DiagnosticsEngine &engine = context.getDiagnostics();
        engine.Report(where, engine.getCustomDiagID(DiagnosticsEngine::Remark, "%0"))
            << message.str();
    }

    // Reports an error at an expression. Like every refuse_...() that has done so, it gives true.
    bool refuse(const Expr *where, const llvm::Twine &message)
    {
        error(where->getExprLoc(), message);
        return true;
    }

    // After an error of clang's own, the tree may be incomplete.
    bool is_complete() const
    {
        return context.getDiagnostics().getNumErrors() <= own_errors;
    }

    uint64_t size_of(QualType type) const
    {
        return context.getTypeSizeInChars(type).getQuantity();
    }

    Expr *number(uint64_t value, SourceLocation where = {}) const
    {
        return IntegerLiteral::Create(context, llvm::APInt(64, value), context.LongTy, where);
    }

    // Converts between integers and pointers, in any direction.
    Expr *convert(Expr *value, QualType type) const
    {
        bool from_pointer = value->getType()->isPointerType();
        CastKind kind = from_pointer ? CK_PointerToIntegral : CK_IntegralCast;
        if (type->isPointerType())
            kind = from_pointer ? CK_BitCast : CK_IntegralToPointer;
        else if (type->isBooleanType())
            kind = CK_IntegralToBoolean;
        return make_cast(value, type.getUnqualifiedType(), kind);
    }

    Expr *address_of(Expr *object) const
    {
        return UnaryOperator::Create(context, object, UO_AddrOf,
                                     context.getPointerType(object->getType()), VK_PRValue,
                                     OK_Ordinary, object->getExprLoc(), false, {});
    }

    Expr *member(Expr *object, FieldDecl *field) const
    {
        auto *made = MemberExpr::CreateImplicit(
            context, object, false, field,
            field->getType().withCVRQualifiers(object->getType().getCVRQualifiers()),
            object->getValueKind(), OK_Ordinary);
        made->setMemberLoc(object->getExprLoc());
        return made;
    }

    // The list stands where `given` does.
    InitListExpr *list_of(const std::vector<Expr *> &parts, const Expr *given, QualType type) const
    {
        auto *list =
            new (context) InitListExpr(context, given->getBeginLoc(), parts, given->getEndLoc());
        list->setType(type);
        return list;
    }

    // (char *)base + index * stride
    Expr *indexed(Expr *base, Expr *index, uint64_t stride) const
    {
        SourceLocation where = index->getExprLoc();
        QualType bytes = context.getPointerType(context.CharTy);
        Expr *offset =
            BinaryOperator::Create(context, convert(index, context.LongTy), number(stride, where),
                                   BO_Mul, context.LongTy, VK_PRValue, OK_Ordinary, where, {});
        return BinaryOperator::Create(context, convert(base, bytes), offset, BO_Add, bytes,
                                      VK_PRValue, OK_Ordinary, where, {});
    }

    // Wraps a value in a call of the mark `name`.
    Expr *marked(const char *name, Expr *value, const Layout &layout)
    {
        QualType type = StringRef(name) == mark::initial ? context.LongTy : context.VoidPtrTy;
        SourceLocation where = value->getExprLoc();
        FunctionDecl *function = declare(name, type);
        Expr *callee = DeclRefExpr::Create(context, {}, {}, function, false, where,
                                           function->getType(), VK_PRValue);
        callee = make_cast(callee, context.getPointerType(function->getType()),
                           CK_FunctionToPointerDecay);
        Expr *call =
            CallExpr::Create(context, callee, {convert(value, type), string(layout.text(), where)},
                             type, VK_PRValue, where, {});
        return convert(call, value->getType());
    }

    // Makes *mark(address), to replace `object`.
    Expr *marked_object(const char *name, const Expr *object, Expr *address, const Layout &layout)
    {
        QualType type = object->getType();
        Expr *pointer = convert(marked(name, address, layout), context.getPointerType(type));
        return UnaryOperator::Create(context, pointer, UO_Deref, type, VK_LValue, OK_Ordinary,
                                     object->getExprLoc(), false, {});
    }

    Expr *make_cast(Expr *value, QualType type, CastKind kind) const
    {
        auto *made = ImplicitCastExpr::Create(context, type, kind, value, nullptr, VK_PRValue, {});
        made->setIsPartOfExplicitCast(true); // or a sanitizer would check it
        return made;
    }

  private:
    Expr *string(const std::string &text, SourceLocation where) const
    {
        QualType type = context.getStringLiteralArrayType(context.CharTy, text.size());
        Expr *literal = StringLiteral::Create(context, text, /*Kind=*/{}, false, type, where);
        return make_cast(literal, context.getPointerType(context.CharTy), CK_ArrayToPointerDecay);
    }

    FunctionDecl *declare(const char *name, QualType type)
    {
        FunctionDecl *&function = marks[name];
        if (function)
            return function;
        QualType types[] = {type, context.getPointerType(context.CharTy)};
        function = FunctionDecl::Create(
            context, context.getTranslationUnitDecl(), {}, {}, &context.Idents.get(name),
            context.getFunctionType(type, types, {}), nullptr, SC_Extern);
        std::vector<ParmVarDecl *> parameters;
        for (QualType each : types)
            parameters.push_back(ParmVarDecl::Create(context, function, {}, {}, nullptr, each,
                                                     nullptr, SC_None, nullptr));
        function->setParams(parameters);
        function->setImplicit();
        function->addAttr(NoThrowAttr::CreateImplicit(context));
        return function;
    }

    llvm::StringMap<FunctionDecl *> marks;
    unsigned own_errors = 0;
};

} // namespace sealed
