// The half of the plug-in that LLVM calls. Its parts are the headers in back/.
#include "back/calls.h"
#include "back/lowering.h"
#include "back/returns.h"
#include "back/slots_riscv.h"
#include "back/slots_x86.h"
#include "back/spills.h"
#include "code_pointers/lowering.h"

#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/InitializePasses.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

namespace sealed
{
namespace
{

void before_optimisation(Module &module)
{
    if (options.code_pointers)
        return code_pointers::Lowering(module).run();
    Lowering(module).run();
    if (options.return_addresses)
        refuse_reading_return_addresses(module);
}

void after_optimisation(Module &module)
{
    if (options.return_addresses && !is_riscv(module))
        for (Function &function : module)
            seal_x86_return_address(function);
}

template <void (*job)(Module &)> struct ModuleStep : PassInfoMixin<ModuleStep<job>> {
    PreservedAnalyses run(Module &module, ModuleAnalysisManager &)
    {
        job(module);
        return PreservedAnalyses::none();
    }

    static bool isRequired()
    {
        return true;
    }
};

void before_frame_layout(MachineFunction &function)
{
    if (!uses_cipher(function.getFunction()))
        return;
    CallSpills(function).run();
    if (is_riscv(*function.getFunction().getParent()))
        RiscvSlots(function).run();
    else
        X86Slots(function).run();
}

void after_frame_layout(MachineFunction &function)
{
    if (uses_cipher(function.getFunction()))
        SpillCheck(function).run();
    if (!options.return_addresses)
        return;
    if (is_riscv(*function.getFunction().getParent()))
        seal_riscv_return_address(function);
    else
        end_unwinding_at(function);
}

template <void (*job)(MachineFunction &)> struct MachineStep : MachineFunctionPass {
    static inline char id;

    MachineStep() : MachineFunctionPass(id)
    {
    }

    StringRef getPassName() const override
    {
        return "privcall-sealed";
    }

    bool runOnMachineFunction(MachineFunction &function) override
    {
        job(function);
        return true;
    }

    static void replace(const char &pass)
    {
        const_cast<PassInfo *>(PassRegistry::getPassRegistry()->getPassInfo(&pass))
            ->setNormalCtor([]() -> Pass * { return new MachineStep; });
    }
};

// LLVM has no hook for a pass over machine code. So ours take the places of two for garbage
// collectors, which do nothing for C. Both run at every level of optimisation, after registers are
// allocated and before branches are sized.
void add_machine_steps()
{
    initializeFixupStatepointCallerSavedPass(*PassRegistry::getPassRegistry());
    initializeGCMachineCodeAnalysisPass(*PassRegistry::getPassRegistry());
    MachineStep<before_frame_layout>::replace(FixupStatepointCallerSavedID);
    MachineStep<after_frame_layout>::replace(GCMachineCodeAnalysisID);
}

void add_steps(PassBuilder &builder)
{
    builder.registerPipelineStartEPCallback([](ModulePassManager &passes, OptimizationLevel) {
        passes.addPass(ModuleStep<before_optimisation>());
    });
    builder.registerOptimizerLastEPCallback([](ModulePassManager &passes, OptimizationLevel) {
        passes.addPass(ModuleStep<after_optimisation>());
    });
    if (!options.code_pointers)
        add_machine_steps();
}

} // namespace
} // namespace sealed

extern "C" __attribute__((visibility("default"))) llvm::PassPluginLibraryInfo
llvmGetPassPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "privcall-sealed", "1", sealed::add_steps};
}
