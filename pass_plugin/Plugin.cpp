// The pass that instruments an optimised module, and its registration.

#include "Conditions.h"
#include "Inliner.h"
#include "Probes.h"
#include "runtime/abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#include <dlfcn.h>

using namespace llvm;

namespace greencc {
namespace {

/// The driver steers the plugin through the environment, since clang reads its
/// options before it loads a pass plugin.
StringRef setting(const char *Name) {
  const char *Value = getenv(Name);
  return Value ? Value : "";
}

/// Why no function of the module may have probes, or nothing if they may.
std::string reasonToSkip(const Module &M) {
  if (!setting("GREENCC_SKIP_REASON").empty())
    return setting("GREENCC_SKIP_REASON").str();
  Triple Target(M.getTargetTriple());
  bool KnownIsa = Target.getArch() == Triple::aarch64 ||
                  (Target.getArch() == Triple::x86_64 && !Target.isX32());
  if (!KnownIsa || !Target.isOSLinux())
    return "target " + Target.str();
  for (const Function &F : M) {
    if (F.isDeclaration())
      continue;
    // Probes read the thread pointer, which libc's own start-up code sets.
    if (F.getName() == "_start")
      return "its own _start";
    for (auto Kind : {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                      Attribute::SanitizeMemory, Attribute::SanitizeThread})
      if (F.hasFnAttribute(Kind))
        return "-fsanitize";
  }
  return "";
}

void addNote(Module &M, StringRef Section, StringRef Note) {
  if (!Triple(M.getTargetTriple()).isOSBinFormatELF())
    return;
  std::string Text = ".pushsection " + Section.str() + "\n.asciz \"";
  for (char Byte : Note)
    Text += isAlnum(Byte) ? std::string(1, Byte)
                          : std::string{'\\', char('0' + (Byte >> 6 & 3)),
                                        char('0' + (Byte >> 3 & 7)),
                                        char('0' + (Byte & 7))};
  M.appendModuleInlineAsm(Text + "\"\n.popsection");
}

/// Resolvers of indirect functions, and what they call. They can run before
/// the thread pointer is set.
SmallPtrSet<const Function *, 8> earlyFunctions(const Module &M) {
  SmallPtrSet<const Function *, 8> Early;
  SmallVector<const Function *, 8> Pending;
  for (const GlobalIFunc &Indirect : M.ifuncs())
    Pending.push_back(Indirect.getResolverFunction());
  while (!Pending.empty()) {
    const Function *F = Pending.pop_back_val();
    if (F && Early.insert(F).second)
      for (const Instruction &I : instructions(F))
        if (auto *Call = dyn_cast<CallBase>(&I))
          Pending.push_back(Call->getCalledFunction());
  }
  return Early;
}

/// Adds the runtime as one COMDAT group, of which a linker keeps one copy. Its
/// symbols are strong, so that a broken group is a link error and not a crash.
void linkRuntime(Module &M, Isa Target) {
  Dl_info Self;
  dladdr(reinterpret_cast<void *>(&linkRuntime), &Self);
  SmallString<256> Path(sys::path::parent_path(Self.dli_fname));
  sys::path::append(Path, Target == Isa::X86_64 ? "runtime-x86_64.bc"
                                                : "runtime-aarch64.bc");
  SMDiagnostic Problem;
  std::unique_ptr<Module> Runtime = parseIRFile(Path, Problem, M.getContext());
  if (!Runtime)
    return M.getContext().emitError("greencc cannot read " + Path + ": " +
                                    Problem.getMessage() +
                                    "; delete that folder to have it rebuilt");

  // The user's module alone decides on PIC level, debug format and the like.
  for (NamedMDNode &Node : make_early_inc_range(Runtime->named_metadata()))
    Runtime->eraseNamedMetadata(&Node);
  Runtime->setTargetTriple(M.getTargetTriple());
  Runtime->setDataLayout(M.getDataLayout());

  StringRef StartName = GREENCC_TEXT(GREENCC_NAME(start));
  Comdat *Group = Runtime->getOrInsertComdat(StartName);
  for (GlobalObject &Object : Runtime->global_objects())
    if (!Object.isDeclaration() && !Object.hasAppendingLinkage()) {
      Object.setComdat(Group);
      if (Object.hasLocalLinkage())
        Object.setName(GREENCC_TEXT(GREENCC_NAME()) + Object.getName().str());
    }
  // It is optimised already and seldom runs. Generating its code with care
  // would add 20 ms to every file.
  for (Function &F : *Runtime)
    if (!F.isDeclaration()) {
      F.removeFnAttr(Attribute::MinSize);
      F.removeFnAttr(Attribute::OptimizeForSize);
      F.addFnAttr(Attribute::NoInline);
      F.addFnAttr("nooutline"); // outlined code would leave the group
      F.addFnAttr(Attribute::OptimizeNone);
    }
  if (Linker::linkModules(M, std::move(Runtime)))
    return;
  Function *Start = M.getFunction(StartName);
  appendToGlobalCtors(M, Start, 1, Start);
}

struct CountPass : PassInfoMixin<CountPass> {
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    if (M.getFunction(GREENCC_TEXT(GREENCC_NAME(start))))
      return PreservedAnalyses::all();
    // The linker merges equal strings in such a section.
    addNote(
        M, GREENCC_FLAGS_SECTION ",\"MS\",@progbits,1",
        ("clang " LLVM_VERSION_STRING " " + setting("GREENCC_FLAGS")).str());
    std::string Reason = reasonToSkip(M);
    if (!Reason.empty()) {
      addNote(M, GREENCC_SKIPPED_SECTION,
              M.getSourceFileName() + '\0' + Reason);
      return PreservedAnalyses::all();
    }

    Isa Target = Triple(M.getTargetTriple()).getArch() == Triple::x86_64
                     ? Isa::X86_64
                     : Isa::AArch64;
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    auto Early = earlyFunctions(M);
    Escapes Calls(M);
    ProbeWriter Writer(M, Target);
    bool Changed = false;
    for (Function &F : M) {
      if (F.isDeclarationForLinker() || Early.count(&F) ||
          F.hasFnAttribute(Attribute::Naked) ||
          F.hasFnAttribute(Attribute::NoProfile))
        continue;
      splitConditions(F, Target, FAM);
      Writer.instrument(F, placeCounters(F, Calls, FAM));
      FAM.clear(F, F.getName());
      Changed = true;
    }
    if (!Changed)
      return PreservedAnalyses::all();
    if (Target == Isa::AArch64)
      forgetNoReturn(M);
    Writer.finish();
    linkRuntime(M, Target);
    return PreservedAnalyses::none();
  }
};

/// With line tables, clang gives every loop a node of metadata to hold its
/// place in the source, and some optimisations leave a branch that has one
/// alone. Where greencc added the tables, the nodes go, so that the code is
/// clang's own.
struct ForgetLoopPlacesPass : PassInfoMixin<ForgetLoopPlacesPass> {
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (Function &F : M)
      for (BasicBlock &Block : F)
        if (MDNode *Loop =
                Block.getTerminator()->getMetadata(LLVMContext::MD_loop))
          if (all_of(drop_begin(Loop->operands()), [](const MDOperand &Part) {
                return isa_and_nonnull<DILocation>(Part.get());
              }))
            Block.getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
    return PreservedAnalyses::none();
  }
};

void registerPasses(PassBuilder &Builder) {
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, ModulePassManager &Passes, auto) {
        if (Name != "greencc-count")
          return false;
        Passes.addPass(CountPass());
        return true;
      });
  if (!setting("GREENCC_ADDED_LINES").empty())
    Builder.registerPipelineStartEPCallback(
        [](ModulePassManager &Passes, auto...) {
          Passes.addPass(ForgetLoopPlacesPass());
        });
  if (StringRef Rules = setting("GREENCC_INLINE_RULES"); !Rules.empty())
    registerInliner(Builder, Rules);
  if (setting("GREENCC_NO_COUNTERS").empty())
    Builder.registerOptimizerLastEPCallback(
        [](ModulePassManager &Passes, auto...) {
          Passes.addPass(CountPass());
        });
}

} // namespace
} // namespace greencc

extern "C" LLVM_ATTRIBUTE_WEAK
    __attribute__((visibility("default"))) PassPluginLibraryInfo
    llvmGetPassPluginInfo() {
  PassPluginLibraryInfo Info{};
  Info.APIVersion = LLVM_PLUGIN_API_VERSION;
  Info.PluginName = "greencc";
  Info.PluginVersion = LLVM_VERSION_STRING;
  Info.RegisterPassBuilderCallbacks = greencc::registerPasses;
  return Info;
}
