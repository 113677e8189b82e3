// Makes the functions that visit every sealed value in a range of memory.
#pragma once

#include "cipher.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

namespace sealed
{

enum class Job {
    // (to, from, size): the bytes at `to` were copied from `from`, and are sealed for that place.
    Move,
    // (to, unused, size): the bytes at `to` are plain, as clang or memset laid them out.
    SealInPlace
};

class Walk
{
  public:
    static Function *get(Module &module, Job job, const Layout &layout)
    {
        std::string name = job == Job::Move ? "privcall.move." : "privcall.seal.";
        name += utohexstr(xxHash64(layout.text()));
        if (Function *known = module.getFunction(name))
            return known;
        LLVMContext &context = module.getContext();
        Type *bytes = Cipher(context).byte_pointer();
        auto *type = FunctionType::get(Type::getVoidTy(context),
                                       {bytes, bytes, Type::getInt64Ty(context)}, false);
        auto *function =
            Function::createWithDefaultAttr(type, Function::InternalLinkage, 0, name, &module);
        function->addFnAttr(Attribute::NoUnwind);
        Walk(function, job, layout).emit();
        return function;
    }

  private:
    Walk(Function *made, Job wanted, const Layout &of)
        : function(made), job(wanted), layout(of),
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

    // The last object may be cut short, so each value is checked against the size.
    void emit()
    {
        Value *count = code.getInt64(1);
        if (layout.stride)
            count = code.CreateUDiv(
                code.CreateAdd(function->getArg(2), code.getInt64(layout.stride - 1)),
                code.getInt64(layout.stride));
        count_down(count, [&](Value *index) {
            for (const Run &run : layout.runs)
                visit(run, run.repeats, advance(code.getInt64(run.offset), index, layout.stride));
        });
        code.CreateRetVoid();
    }

    void visit(const Run &run, ArrayRef<Repeat> repeats, Value *start)
    {
        if (!repeats.empty()) {
            count_down(code.getInt64(repeats.front().count), [&](Value *index) {
                visit(run, repeats.drop_front(), advance(start, index, repeats.front().stride));
            });
            return;
        }
        count_down(code.getInt64(run.count), [&](Value *index) {
            Value *offset = advance(start, index, run.slot.size());
            Value *end = code.CreateAdd(offset, code.getInt64(run.slot.size()));
            BasicBlock *inside = block(), *after = block();
            code.CreateCondBr(code.CreateICmpULE(end, function->getArg(2)), inside, after);
            code.SetInsertPoint(inside);
            for (unsigned word = run.slot.words(); word-- > 0;)
                visit_word(run.slot, word, offset, advance(start, index, run.slot.bytes));
            code.CreateBr(after);
            code.SetInsertPoint(after);
        });
    }

    // A move takes the whole word and checks nothing. A field that was never set can thus be
    // copied, as C allows, and one that was tampered with is still caught when it is read.
    void visit_word(Slot slot, unsigned word, Value *offset, Value *packed)
    {
        Type *type = code.getInt64Ty();
        offset = code.CreateAdd(offset, code.getInt64(word * word_size));
        Value *place = code.at(function->getArg(0), offset, type), *value = nullptr;
        Form form = {slot.key};
        if (job == Job::Move) {
            value = code.apply(Direction::Unseal, form, code.CreateLoad(type, place),
                               code.at(function->getArg(1), offset, type), layout.name);
        } else {
            Type *plain = code.getIntNTy(slot.bytes * 8);
            value = code.CreateLoad(plain, code.at(function->getArg(0), packed, plain));
            value = code.CreateZExt(value, type);
            form = form_of(slot, word);
        }
        code.CreateStore(code.apply(Direction::Seal, form, value, place, layout.name), place);
    }

    Function *function;
    Job job;
    const Layout &layout;
    Cipher code;
};

} // namespace sealed
