// Emits sealing and unsealing: an instruction on RISC-V, and a call of the runtime on x86-64.
#pragma once

#include "../compat.h"
#include "../marks.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

namespace sealed
{
using namespace llvm;

enum class Direction {
    Seal,
    Unseal
};

// The runtime's functions. On RISC-V, the same names end the instructions as comments.
constexpr char seal_name[] = "privcall_detail_seal";
constexpr char unseal_name[] = "privcall_detail_unseal";
// An attribute of those calls, for the reports of spills.
constexpr char field_attribute[] = "privcall-field";

// A key, and the first and last byte of the word that hold the value.
struct Form {
    unsigned key;
    unsigned start = 0;
    unsigned end = word_size - 1;
    // Zero is then neither sealed nor unsealed.
    bool keeps_zero = false;
};

inline Form whole_word_of(Slot slot)
{
    return {slot.key, 0, word_size - 1, slot.has_plain_null()};
}

inline Form form_of(Slot slot, unsigned word)
{
    if (!slot.checked)
        return whole_word_of(slot);
    unsigned bytes = slot.bytes / slot.words();
    return {slot.key, word * bytes, (word + 1) * bytes - 1};
}

inline bool is_riscv(const Module &module)
{
    return Triple(module.getTargetTriple()).isRISCV();
}

// `operands` are the result, the value and the tweak.
inline std::string riscv_instruction(Direction direction, Form form, const char *operands)
{
    unsigned function = form.end << 4 | form.start << 1 | (direction == Direction::Unseal);
    return ".insn r 0x0b, " + std::to_string(form.key) + ", " + std::to_string(function) + ", " +
           operands;
}

inline void report_error(const Instruction *where, const Twine &message)
{
    where->getContext().diagnose(
        DiagnosticInfoUnsupported(*where->getFunction(), message, where->getDebugLoc()));
}

class Cipher : public IRBuilder<>
{
  public:
    using IRBuilder<>::IRBuilder;

    Module &module() const
    {
        return *GetInsertBlock()->getModule();
    }

    PointerType *byte_pointer()
    {
        return getInt8Ty()->getPointerTo();
    }

    // `place` is the word's address, which is its tweak.
    Value *apply(Direction direction, Form form, Value *value, Value *place, StringRef field)
    {
        Value *tweak = CreatePtrToInt(place, getInt64Ty());
        CallInst *call = is_riscv(module()) ? instruction(direction, form, value, tweak)
                                            : runtime(direction, form, value, tweak, field);
        call->addFnAttr(Attribute::NoUnwind);
        call->addFnAttr(Attribute::NoMerge);
        call->addFnAttr(Attribute::get(Context, field_attribute, field));
        if (form.keeps_zero && !is_riscv(module()))
            return CreateSelect(CreateIsNull(value), getInt64(0), call);
        return call;
    }

    // The address of a value of `type`, `offset` bytes on.
    Value *at(Value *base, Value *offset, Type *type)
    {
        Value *bytes = CreateGEP(getInt8Ty(), CreatePointerCast(base, byte_pointer()), offset);
        return CreatePointerCast(bytes, type->getPointerTo());
    }

    Value *word_at(Value *base, uint64_t offset)
    {
        return at(base, getInt64(offset), getInt64Ty());
    }

    Value *load(Value *base, Type *type, const Layout &layout, bool is_volatile)
    {
        const Run &run = layout.runs.front();
        Value *value = nullptr;
        for (unsigned word = 0; word < run.slot.words(); word++) {
            Value *place = word_at(base, run.offset + word * word_size);
            Value *part = apply(Direction::Unseal, form_of(run.slot, word),
                                CreateLoad(getInt64Ty(), place, is_volatile), place, layout.name);
            value = value ? CreateOr(value, part) : part;
        }
        return type->isPointerTy() ? CreateIntToPtr(value, type) : CreateTrunc(value, type);
    }

    void store(Value *base, Value *value, const Layout &layout, bool is_volatile)
    {
        const Run &run = layout.runs.front();
        value = value->getType()->isPointerTy() ? CreatePtrToInt(value, getInt64Ty())
                                                : CreateZExt(value, getInt64Ty());
        for (unsigned word = 0; word < run.slot.words(); word++) {
            Value *place = word_at(base, run.offset + word * word_size);
            CreateStore(apply(Direction::Seal, form_of(run.slot, word), value, place, layout.name),
                        place, is_volatile);
        }
    }

  private:
    // The instruction has side effects, since a check may trap and a key may change.
    CallInst *instruction(Direction direction, Form form, Value *value, Value *tweak)
    {
        auto *type = FunctionType::get(getInt64Ty(), {getInt64Ty(), getInt64Ty()}, false);
        std::string text = riscv_instruction(direction, form, "$0, $1, $2");
        if (form.keeps_zero)
            text = "beqz $1, 1f\n" + text + "\n1:";
        text += std::string(" # ") + (direction == Direction::Seal ? seal_name : unseal_name);
        return CreateCall(InlineAsm::get(type, text, form.keeps_zero ? "=r,0,r" : "=r,r,r", true),
                          {value, tweak});
    }

    CallInst *runtime(Direction direction, Form form, Value *value, Value *tweak, StringRef field)
    {
        Type *word = getInt64Ty();
        Value *packed = getInt32(form.key | form.start << 4 | form.end << 8);
        if (direction == Direction::Seal)
            return CreateCall(
                module().getOrInsertFunction(seal_name, word, word, word, getInt32Ty()),
                {value, tweak, packed});
        return CreateCall(module().getOrInsertFunction(unseal_name, word, word, word, getInt32Ty(),
                                                       byte_pointer()),
                          {value, tweak, packed, string(field)});
    }

    Value *string(StringRef text)
    {
        std::string name = ("privcall.name." + text).str();
        GlobalVariable *global = module().getNamedGlobal(name);
        return CreatePointerCast(global ? global : CreateGlobalString(text, name), byte_pointer());
    }
};

} // namespace sealed
