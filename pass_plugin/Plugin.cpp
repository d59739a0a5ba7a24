// The pass that instruments an optimised module, and its registration.

#include "Conditions.h"
#include "Drift.h"
#include "Inliner.h"
#include "Notes.h"
#include "Probes.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"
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

bool isForLto() { return !setting("GREENCC_FOR_LTO").empty(); }

const std::string StartPrefix = GREENCC_TEXT(GREENCC_NAME(start));

/// Code for LTO is not final until the link, so its compile only marks the
/// functions and leaves a note. If the linker runs the pass, the note goes.
constexpr char CountAtLink[] = "greencc-count";
constexpr char AwaitsLink[] = "LTO";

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
    // It may run constructors with no thread pointer, or with no Linux.
    if (F.getName() == "_start")
      return "its own _start";
    for (auto Kind : {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                      Attribute::SanitizeMemory, Attribute::SanitizeThread})
      if (F.hasFnAttribute(Kind))
        return "-fsanitize";
  }
  return "";
}

/// Adds the runtime as one COMDAT group, of which a linker keeps one copy. It
/// has only local symbols, and nothing refers to it but its own constructor and
/// destructor.
void linkRuntime(Module &M, Isa Target, bool UsesTls) {
  Dl_info Self;
  dladdr(reinterpret_cast<void *>(&linkRuntime), &Self);
  SmallString<256> Path(sys::path::parent_path(Self.dli_fname));
  std::string Variant = UsesTls ? "_tls" : "";
  sys::path::append(Path, Target == Isa::X86_64 ? "runtime-x86_64"
                                                : "runtime-aarch64");
  Path += Variant + ".bc";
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

  StringRef Prefix = GREENCC_TEXT(GREENCC_NAME());
  std::string StartName = StartPrefix + Variant;
  Runtime->getFunction(StartPrefix)->setName(StartName);
  Comdat *Group = Runtime->getOrInsertComdat(StartName);
  for (GlobalObject &Object : Runtime->global_objects())
    if (!Object.isDeclaration() && !Object.hasAppendingLinkage()) {
      Object.setComdat(Group);
      if (!Object.getName().contains(Prefix))
        Object.setName(Prefix + Object.getName().str());
    }
  // It is optimised already, and no later pass may add calls to it.
  for (Function &F : *Runtime)
    if (!F.isDeclaration()) {
      F.removeFnAttr(Attribute::MinSize);
      F.removeFnAttr(Attribute::OptimizeForSize);
      F.addFnAttr(Attribute::NoInline);
      F.addFnAttr("nooutline"); // outlined code would leave the group
      F.addFnAttr(Attribute::OptimizeNone);
      F.addFnAttr(Attribute::NoSanitizeCoverage);
      F.addFnAttr(Attribute::DisableSanitizerInstrumentation);
    }
  if (Linker::linkModules(M, std::move(Runtime)))
    return;
  Function *Start = M.getFunction(StartName);
  Start->setLinkage(GlobalValue::InternalLinkage);
  // Of two variants in one executable, the one that serves both starts.
  appendToGlobalCtors(M, Start, UsesTls ? 1 : 2, Start);
  Function *Stop = M.getFunction(GREENCC_TEXT(GREENCC_NAME(stop)));
  Stop->setLinkage(GlobalValue::InternalLinkage);
  appendToGlobalDtors(M, Stop, 1, Start);
}

bool isInstrumented(const Module &M) {
  return M.getFunction(StartPrefix) || M.getFunction(StartPrefix + "_tls");
}

/// Where the pass runs decides which functions it may count.
enum class Stage { Opt, Optimizer, FullLto };

struct CountPass : PassInfoMixin<CountPass> {
  static bool isRequired() { return true; }
  explicit CountPass(Stage When) : When(When) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    if (isInstrumented(M))
      return PreservedAnalyses::all();
    // ThinLTO's back end shares its extension point with clang, but only it
    // merges types. The machine code in a fat LTO object is final too.
    bool OnlyMarked =
        When == Stage::FullLto ||
        (When == Stage::Optimizer &&
         (M.getContext().isODRUniquingDebugTypes() ||
          (isForLto() && M.getNamedGlobal("llvm.embedded.object"))));
    if (OnlyMarked)
      forgetSkipped(M, AwaitsLink);
    else if (!admit(M))
      return PreservedAnalyses::none();

    Isa Target = Triple(M.getTargetTriple()).getArch() == Triple::x86_64
                     ? Isa::X86_64
                     : Isa::AArch64;
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    Escapes Calls(M);
    RecordedRun Earlier(setting("GREENCC_PLACES"));
    ProbeWriter Writer(
        M, Target, setting("GREENCC_FLAGS").contains("-ffunction-sections"));
    bool Changed = false;
    for (Function &F : M) {
      if (F.isDeclarationForLinker() || F.hasFnAttribute(Attribute::Naked) ||
          (OnlyMarked && !F.hasFnAttribute(CountAtLink)))
        continue;
      Changed = true;
      Writer.announceSandboxes(F);
      if (F.hasFnAttribute(Attribute::NoProfile))
        continue;
      splitConditions(F, Target, FAM);
      Writer.instrument(F, placeCounters(F, Calls, Earlier, FAM));
      FAM.clear(F, F.getName());
    }
    if (!Changed)
      return PreservedAnalyses::all();
    if (Target == Isa::AArch64)
      forgetNoReturn(M);
    Writer.finish();
    linkRuntime(M, Target, Writer.usesTls());
    return PreservedAnalyses::none();
  }

private:
  /// Records how a source was compiled. False if it gets no probes, or not yet.
  static bool admit(Module &M) {
    addNote(
        M, GREENCC_FLAGS_SECTION MERGED,
        ("clang " LLVM_VERSION_STRING " " + setting("GREENCC_FLAGS")).str());
    noteSources(M);
    std::string Reason = reasonToSkip(M);
    if (Reason.empty() && isForLto()) {
      Reason = AwaitsLink;
      for (Function &F : M)
        if (!F.isDeclaration())
          F.addFnAttr(CountAtLink);
    }
    if (!Reason.empty())
      noteSkipped(M, Reason);
    return Reason.empty();
  }

  Stage When;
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
        Passes.addPass(CountPass(Stage::Opt));
        return true;
      });
  if (!setting("GREENCC_ADDED_LINES").empty())
    Builder.registerPipelineStartEPCallback(
        [](ModulePassManager &Passes, auto...) {
          Passes.addPass(ForgetLoopPlacesPass());
        });
  if (StringRef Rules = setting("GREENCC_INLINE_RULES"); !Rules.empty())
    registerInliner(Builder, Rules);
  if (StringRef Rows = setting("GREENCC_TUNED_FUNCTIONS"); !Rows.empty())
    registerDriftCheck(Builder, Rows);
  if (!setting("GREENCC_NO_COUNTERS").empty())
    return;
  Builder.registerOptimizerLastEPCallback(
      [](ModulePassManager &Passes, auto...) {
        Passes.addPass(CountPass(Stage::Optimizer));
      });
#if LLVM_VERSION_MAJOR >= 15
  Builder.registerFullLinkTimeOptimizationLastEPCallback(
      [](ModulePassManager &Passes, auto...) {
        Passes.addPass(CountPass(Stage::FullLto));
      });
#endif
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
