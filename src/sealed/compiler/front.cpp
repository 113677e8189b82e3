// The half of the plug-in that clang's front end calls. Its parts are the headers in front/, and
// not translation units, since each of those would parse clang's headers again.
#include "code_pointers/consumer.h"
#include "front/listing.h"
#include "front/rewriter.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/DeclGroup.h>
#include <clang/Basic/Version.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/PreprocessorOptions.h>

#include <cstdio>
#include <dlfcn.h>

namespace sealed
{
namespace
{

class Consumer : public ASTConsumer
{
  public:
    explicit Consumer(ASTContext &context) : tree(context), types(tree), rewriter(types)
    {
    }

    void HandleTagDeclDefinition(TagDecl *tag) override
    {
        auto *record = dyn_cast<RecordDecl>(tag);
        if (record && !record->isInvalidDecl())
            Structs(types).define(record);
        if (is_annotated(tag))
            rewriter.declare(tag);
    }

    bool HandleTopLevelDecl(DeclGroupRef group) override
    {
        for (Decl *declaration : group)
            if (tree.is_complete() && !isa<TagDecl>(declaration)) {
                listing.declare(declaration);
                rewriter.declare(declaration);
            }
        return true;
    }

    void CompleteTentativeDefinition(VarDecl *variable) override
    {
        if (tree.is_complete())
            rewriter.define_static(variable);
    }

  private:
    Tree tree;
    Types types;
    Rewriter rewriter;
    Listing listing{types};
};

// Names a compiler setting that sealing cannot work with, or gives null.
const char *unsupported_setting(CompilerInstance &compiler)
{
    const CodeGenOptions &generation = compiler.getCodeGenOpts();
    const LangOptions &language = compiler.getLangOpts();
    llvm::Triple target(compiler.getTargetOpts().Triple);
    if (language.CPlusPlus || language.ObjC || language.Blocks || language.OpenMP)
        return "C++, Objective-C, blocks or OpenMP";
    if ((target.getArch() != llvm::Triple::x86_64 && target.getArch() != llvm::Triple::riscv64) ||
        target.isX32() || !target.isOSBinFormatELF())
        return "a target other than x86-64 or 64-bit RISC-V";
    if (options.code_pointers && target.getArch() != llvm::Triple::x86_64)
        return "a target other than x86-64";
    if (options.code_pointers && (options.function_pointers || options.return_addresses))
        return "an option for sealing";
    if (uses_legacy_pass_manager(generation))
        return "-flegacy-pass-manager";
    if (generation.DisableLLVMPasses)
        return "-save-temps";
    if (!compiler.getPreprocessorOpts().ImplicitPCHInclude.empty() || language.Modules)
        return "precompiled headers or modules";
    // These would not see the runtime's stores, or would come between a function and its prefix.
    if (options.code_pointers &&
        language.Sanitize.hasOneOf(SanitizerKind::Thread | SanitizerKind::Memory))
        return "-fsanitize=thread or memory";
    if (options.code_pointers)
        return generation.PatchableFunctionEntryOffset > 0 ? "patchable bytes before each function"
                                                           : nullptr;
    if (generation.PrepareForLTO || generation.PrepareForThinLTO)
        return "-flto";
    if (!generation.NoCommon)
        return "-fcommon";
    if (generation.CodeModel == "large")
        return "-mcmodel=large";
    if (options.return_addresses &&
        llvm::is_contained(compiler.getTargetOpts().Features, "+save-restore"))
        return "-msave-restore";
    // Unwinding ends at a sealed return address, so the cleanups beyond it would not run.
    if (options.return_addresses && language.Exceptions)
        return "-fexceptions";
    // ThreadSanitizer's runtime cannot start in the vault.
    if (language.Sanitize.has(SanitizerKind::Thread))
        return "-fsanitize=thread";
    return nullptr;
}

bool set_option(const std::string &option)
{
    if (option == "function-pointers")
        options.function_pointers = true;
    else if (option == "return-addresses")
        options.return_addresses = true;
    else if (option == "plain-null")
        options.plain_null = true;
    else if (option == "list-pointers")
        options.list_pointers = true;
    else if (option == "code-pointers")
        options.code_pointers = true;
    else if (option == "spills=ignore")
        options.spills = Spills::Ignore;
    else if (option == "spills=warn")
        options.spills = Spills::Warn;
    else if (option == "spills=error")
        options.spills = Spills::Error;
    else
        return false;
    return true;
}

void report_error(const CompilerInstance &compiler, const std::string &message)
{
    DiagnosticsEngine &engine = compiler.getDiagnostics();
    engine.Report(engine.getCustomDiagID(DiagnosticsEngine::Error, "privcall-%0: %1"))
        << (options.code_pointers ? "code-pointers" : "sealed") << message;
}

class Action : public PluginASTAction
{
    ActionType getActionType() override
    {
        return AddBeforeMainAction;
    }

    bool ParseArgs(const CompilerInstance &compiler, const std::vector<std::string> &given) override
    {
        for (const std::string &option : given) {
            if (StringRef path = option; path.consume_front("plain-pointers=")) {
                if (llvm::Error error = read_plain_pointers(path))
                    report_error(compiler, llvm::toString(std::move(error)));
            } else if (!set_option(option)) {
                report_error(compiler, "there is no option '" + option +
                                           "'; there are function-pointers, plain-null, "
                                           "plain-pointers=FILE, list-pointers, return-addresses "
                                           "and spills=warn|error|ignore");
            }
        }
        return true;
    }

    // Loads the back end too, so that no command line can have one half without the other.
    std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override
    {
        Dl_info self;
        std::string job = options.code_pointers ? "protect code pointers" : "seal";
        if (const char *what = unsupported_setting(compiler))
            report_error(compiler, "cannot " + job + " with " + what + "; build without it");
        else if (dladdr(reinterpret_cast<void *>(&set_option), &self))
            compiler.getCodeGenOpts().PassPlugins.emplace_back(self.dli_fname);
        else
            report_error(compiler, "cannot find its own file; load it with -fplugin=PATH");
        if (options.code_pointers)
            return std::make_unique<code_pointers::Consumer>(compiler);
        return std::make_unique<Consumer>(compiler.getASTContext());
    }
};

// Another version of clang lays out its classes differently, so this runs before anything uses one.
__attribute__((constructor(101))) void refuse_another_clang()
{
    std::string own = std::to_string(CLANG_VERSION_MAJOR), host = getClangFullCPPVersion();
    if (host.find("Clang " + own + ".") != std::string::npos)
        return;
    std::fprintf(
        stderr,
        "error: privcall-sealed: the plug-in is for clang %s, and this is %s; compile with "
        "$(pkg-config --variable=clang privcall-sealed)\n",
        own.c_str(), host.c_str());
    std::_Exit(1);
}

const FrontendPluginRegistry::Add<Action> registration("privcall", "seals annotated fields");

} // namespace
} // namespace sealed
