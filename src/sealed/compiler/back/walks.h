// Makes the functions that visit every slot in a range of memory.
#pragma once

#include "cipher.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

namespace sealed
{

// Emits the work for one value. `walk` has the arguments (to, from, size), and the value is
// `offset` bytes on. It would be at `packed` if it had not been widened.
using Visit =
    function_ref<void(Cipher &code, Function &walk, const Run &run, Value *offset, Value *packed)>;

class Walk
{
  public:
    // A walk is made once for each job and layout.
    static void call(Cipher &code, StringRef job, const Layout &layout, Visit visit, Value *to,
                     Value *from, Value *size)
    {
        Module &module = code.module();
        std::string name = ("privcall." + job + "." + utohexstr(xxHash64(layout.text()))).str();
        Type *bytes = code.byte_pointer();
        Function *function = module.getFunction(name);
        if (!function) {
            auto *type =
                FunctionType::get(code.getVoidTy(), {bytes, bytes, code.getInt64Ty()}, false);
            function =
                Function::createWithDefaultAttr(type, Function::InternalLinkage, 0, name, &module);
            function->addFnAttr(Attribute::NoUnwind);
            Walk(function, visit, layout).emit();
        }
        code.CreateCall(function,
                        {code.CreatePointerCast(to, bytes), code.CreatePointerCast(from, bytes),
                         code.CreateZExt(size, code.getInt64Ty())});
    }

  private:
    Walk(Function *made, Visit wanted, const Layout &of)
        : function(made), visit_value(wanted), layout(of),
          code(BasicBlock::Create(made->getContext(), "", made))
    {
    }

    BasicBlock *block()
    {
        return BasicBlock::Create(function->getContext(), "", function);
    }

    // Loops from the last index to the first, so that packed values can be widened in place.
    void count_down(Value *count, function_ref<void(Value *)> body)
    {
        BasicBlock *before = code.GetInsertBlock(), *test = block(), *inside = block();
        BasicBlock *after = block();
        code.CreateBr(test);
        code.SetInsertPoint(test);
        PHINode *left = code.CreatePHI(code.getInt64Ty(), 2);
        left->addIncoming(count, before);
        code.CreateCondBr(code.CreateIsNull(left), after, inside);
        code.SetInsertPoint(inside);
        Value *index = code.CreateSub(left, code.getInt64(1));
        body(index);
        left->addIncoming(index, code.GetInsertBlock());
        code.CreateBr(test);
        code.SetInsertPoint(after);
    }

    Value *advance(Value *offset, Value *index, uint64_t stride)
    {
        return code.CreateAdd(offset, code.CreateMul(index, code.getInt64(stride)));
    }

    Value *count_in_range(uint64_t stride)
    {
        return code.CreateUDiv(code.CreateAdd(function->getArg(2), code.getInt64(stride - 1)),
                               code.getInt64(stride));
    }

    // The last object may be cut short, so each value is checked against the size.
    void emit()
    {
        count_down(layout.stride ? count_in_range(layout.stride) : code.getInt64(1),
                   [&](Value *index) {
                       for (const Run &run : layout.runs)
                           visit(run, run.repeats,
                                 advance(code.getInt64(run.offset), index, layout.stride));
                   });
        code.CreateRetVoid();
    }

    void visit(const Run &run, ArrayRef<Repeat> repeats, Value *start)
    {
        if (!repeats.empty()) {
            Repeat outer = repeats.front();
            Value *count = outer.count ? code.getInt64(outer.count) : count_in_range(outer.stride);
            count_down(count, [&](Value *index) {
                visit(run, repeats.drop_front(), advance(start, index, outer.stride));
            });
            return;
        }
        count_down(code.getInt64(run.count), [&](Value *index) {
            Value *offset = advance(start, index, run.slot.size());
            Value *end = code.CreateAdd(offset, code.getInt64(run.slot.size()));
            BasicBlock *inside = block(), *after = block();
            code.CreateCondBr(code.CreateICmpULE(end, function->getArg(2)), inside, after);
            code.SetInsertPoint(inside);
            visit_value(code, *function, run, offset, advance(start, index, run.slot.bytes));
            code.CreateBr(after);
            code.SetInsertPoint(after);
        });
    }

    Function *function;
    Visit visit_value;
    const Layout &layout;
    Cipher code;
};

} // namespace sealed
