// Replaces the front end's marks with sealing, before any optimisation has moved them.
#pragma once

#include "rewriting.h"
#include "walks.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IntrinsicInst.h>

namespace sealed
{

// A kernel can make this read-only again, once the constructors have run.
constexpr char constants_section[] = ".data.sealed_constants";

enum class Job {
    // The bytes at `to` were copied from `from`, and are sealed for that place.
    Move,
    // The bytes at `to` are plain, as clang or memset laid them out.
    SealInPlace
};

class Lowering
{
  public:
    explicit Lowering(Module &whole) : module(whole)
    {
    }

    void run()
    {
        // The initial values go first, so that no plain access to a field is left to be found.
        lower(mark::initial, &Lowering::lower_initial);
        for (Function &function : module)
            if (function.getIntrinsicID() == Intrinsic::ptr_annotation)
                for (User *user : make_early_inc_range(function.users()))
                    check_annotation(cast<CallInst>(user));
        lower(mark::access, &Lowering::lower_access);
        lower(mark::copied, &Lowering::lower_copy);
        lower(mark::filled, &Lowering::lower_fill);
        lower(mark::allocated, &Lowering::lower_allocation);
        seal_statics();
    }

  private:
    void lower(const char *name, void (Lowering::*how)(CallInst *, const Layout &))
    {
        replace_marks(module, name,
                      [&](CallInst *call, const Layout &layout) { (this->*how)(call, layout); });
    }

    static void refuse_use(const User *where, const Layout &layout)
    {
        report_error(cast<Instruction>(where), "cannot follow this use of '" + layout.name +
                                                   "'; go through a local variable");
    }

    // Clang annotates every use of a field, even where the front end does not look, as in the
    // bound of a parameter's array.
    void check_annotation(CallInst *annotation)
    {
        StringRef text = string_at(annotation->getArgOperand(1));
        if (text != checked_annotation && text != unchecked_annotation)
            return;
        for (Use *use : uses_of(annotation, true))
            if (isa<LoadInst, StoreInst>(use->getUser()) && !initialising.count(use->getUser()))
                report_error(
                    cast<Instruction>(use->getUser()),
                    "cannot follow this use of a sealed field; go through a local variable");
        annotation->replaceAllUsesWith(annotation->getArgOperand(0));
        annotation->eraseFromParent();
    }

    static void replace(StoreInst *store, const Layout &layout)
    {
        Cipher(store).store(store->getPointerOperand(), store->getValueOperand(), layout,
                            store->isVolatile());
        store->eraseFromParent();
    }

    void lower_initial(CallInst *call, const Layout &layout)
    {
        Instruction *user = call;
        while (user->hasOneUse() && (user == call || isa<CastInst, ICmpInst>(user)))
            user = user->user_back();
        auto *store = dyn_cast<StoreInst>(user);
        if (!store)
            return refuse_use(call, layout);
        Instruction *before = store->getPrevNode(), *after = store->getNextNode();
        replace(store, layout);
        for (Instruction *made = before; made != after; made = made->getNextNode())
            initialising.insert(made);
    }

    // Sanitizers compare and measure an address, which reads nothing.
    static bool only_inspects(const User *user)
    {
        const auto *intrinsic = dyn_cast<IntrinsicInst>(user);
        return isa<ICmpInst, PtrToIntInst>(user) ||
               (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::objectsize);
    }

    void lower_access(CallInst *call, const Layout &layout)
    {
        for (Use *use : uses_of(call)) {
            User *user = use->getUser();
            if (auto *load = dyn_cast<LoadInst>(user)) {
                load->replaceAllUsesWith(
                    Cipher(load).load(use->get(), load->getType(), layout, load->isVolatile()));
                load->eraseFromParent();
            } else if (isa<StoreInst>(user) &&
                       use->getOperandNo() == StoreInst::getPointerOperandIndex()) {
                replace(cast<StoreInst>(user), layout);
            } else if (!only_inspects(user)) {
                refuse_use(user, layout);
            }
        }
    }

    // A move takes the whole word and checks nothing. A field that was never set can thus be
    // copied, as C allows, and one that was tampered with is still caught when it is read.
    static void walk(Cipher &caller, Job job, const Layout &layout, Value *to, Value *from,
                     Value *size)
    {
        auto visit = [&](Cipher &code, Function &range, const Run &run, Value *start,
                         Value *packed) {
            Type *type = code.getInt64Ty();
            for (unsigned word = run.slot.words(); word-- > 0;) {
                Value *offset = code.CreateAdd(start, code.getInt64(word * word_size));
                Value *place = code.at(range.getArg(0), offset, type), *value = nullptr;
                Form form = whole_word_of(run.slot);
                if (job == Job::Move) {
                    value = code.apply(Direction::Unseal, form, code.CreateLoad(type, place),
                                       code.at(range.getArg(1), offset, type), layout.name);
                } else {
                    Type *plain = code.getIntNTy(run.slot.bytes * 8);
                    value = code.CreateLoad(plain, code.at(range.getArg(0), packed, plain));
                    value = code.CreateZExt(value, type);
                    form = form_of(run.slot, word);
                }
                code.CreateStore(code.apply(Direction::Seal, form, value, place, layout.name),
                                 place);
            }
        };
        Walk::call(caller, job == Job::Move ? "move" : "seal", layout, visit, to, from, size);
    }

    void walk_after(CallInst *call, Job job, const Layout &layout, Value *from, Value *size)
    {
        Cipher code(call->getNextNode());
        code.SetCurrentDebugLocation(call->getDebugLoc());
        walk(code, job, layout, call->getArgOperand(0), from, size);
    }

    // Clang copies a struct with memcpy too.
    void lower_copy(CallInst *call, const Layout &layout)
    {
        for (Use *use : uses_of(call)) {
            auto *copy = dyn_cast<CallInst>(use->getUser());
            bool is_copy = copy && !copy->isInlineAsm() && copy->arg_size() >= 3;
            if (is_copy && use->getOperandNo() == 1)
                walk_after(copy, Job::Move, layout, use->get(), copy->getArgOperand(2));
            else if (!is_copy && !only_inspects(use->getUser()))
                refuse_use(use->getUser(), layout);
        }
    }

    void lower_fill(CallInst *call, const Layout &layout)
    {
        for (Use *use : uses_of(call)) {
            auto *fill = dyn_cast<CallInst>(use->getUser());
            if (only_inspects(use->getUser()))
                continue;
            if (fill && fill->arg_size() >= 2 && use->getOperandNo() == 0)
                walk_after(fill, Job::SealInPlace, layout, use->get(),
                           fill->getArgOperand(fill->arg_size() == 2 ? 1 : 2));
            else
                refuse_use(use->getUser(), layout);
        }
    }

    void lower_allocation(CallInst *call, const Layout &layout)
    {
        auto *memory = dyn_cast<CallBase>(call->getArgOperand(0)->stripPointerCasts());
        if (!memory)
            return refuse_use(call, layout);
        Cipher code(call);
        Value *size = code.CreateMul(code.CreateZExt(memory->getArgOperand(0), code.getInt64Ty()),
                                     code.CreateZExt(memory->getArgOperand(1), code.getInt64Ty()));
        size = code.CreateSelect(code.CreateIsNull(memory), code.getInt64(0), size);
        walk(code, Job::SealInPlace, layout, memory, memory, size);
    }

    MapVector<GlobalVariable *, Layout> statics() const
    {
        MapVector<GlobalVariable *, Layout> found;
        const GlobalVariable *annotations = module.getNamedGlobal("llvm.global.annotations");
        if (!annotations)
            return found;
        for (const Use &use : annotations->getInitializer()->operands()) {
            auto *entry = cast<Constant>(use.get());
            StringRef text = string_at(entry->getOperand(1));
            if (text.consume_front(static_annotation))
                found[cast<GlobalVariable>(entry->getOperand(0)->stripPointerCasts())] =
                    Layout::parse(text.str());
        }
        return found;
    }

    // Several modules may define one object, and each has a constructor for it. The loader gives
    // them one guard variable too. The first stores the object's address there, and so the others
    // get a size of 0.
    Value *unsealed_size(Cipher &code, GlobalVariable *object, uint64_t size)
    {
        if (object->hasLocalLinkage())
            return code.getInt64(size);
        PointerType *type = object->getType();
        auto *guard =
            new GlobalVariable(module, type, false, object->getLinkage(),
                               ConstantPointerNull::get(type), object->getName() + ".sealed");
        guard->setVisibility(object->getVisibility());
        guard->setDSOLocal(object->isDSOLocal());
        Value *is_sealed = code.CreateICmpEQ(code.CreateLoad(type, guard), object);
        code.CreateStore(object, guard);
        return code.CreateSelect(is_sealed, code.getInt64(0), code.getInt64(size));
    }

    void seal_statics()
    {
        auto objects = statics();
        if (objects.empty())
            return;
        Cipher code(add_constructor(module));
        for (auto &[object, layout] : objects) {
            if (object->isConstant() && !object->hasSection())
                object->setSection(constants_section);
            object->setConstant(false);
            object->setUnnamedAddr(GlobalValue::UnnamedAddr::None);
            uint64_t size = module.getDataLayout().getTypeAllocSize(object->getValueType());
            walk(code, Job::SealInPlace, layout, object, object, unsealed_size(code, object, size));
        }
    }

    Module &module;
    // The instructions that store initial values, which check_annotation() allows.
    DenseSet<const User *> initialising;
};

} // namespace sealed
