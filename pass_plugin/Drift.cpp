#include "Drift.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace greencc {
namespace {

struct HotFunction {
  double Share = 0;
  bool HasDrifted = false;
};
using HotFunctions = std::shared_ptr<StringMap<HotFunction>>;

/// A link runs no pass at this point, so it expects nothing.
struct ExpectPass : PassInfoMixin<ExpectPass> {
  ExpectPass(StringRef Rows, HotFunctions Hot) : Rows(Rows), Hot(Hot) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (StringRef Row : split(Rows, '\n')) {
      auto [File, Rest] = Row.split('\t');
      auto [Symbol, Share] = Rest.split('\t');
      if (File != M.getSourceFileName())
        continue;
      Function *F = M.getFunction(Symbol);
      (*Hot)[Symbol].HasDrifted = !F || F->isDeclaration();
      Share.getAsDouble((*Hot)[Symbol].Share);
    }
    return PreservedAnalyses::all();
  }

  StringRef Rows;
  HotFunctions Hot;
};

/// LLVM gives a function an entry count only if its control flow is still that
/// of the profile. One that is inlined within a recursion may never come here.
struct MatchPass : PassInfoMixin<MatchPass> {
  explicit MatchPass(HotFunctions Hot) : Hot(Hot) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    if (auto Found = Hot->find(F.getName()); Found != Hot->end())
      Found->second.HasDrifted = !F.getEntryCount();
    return PreservedAnalyses::all();
  }

  HotFunctions Hot;
};

struct WarnPass : PassInfoMixin<WarnPass> {
  explicit WarnPass(HotFunctions Hot) : Hot(Hot) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    double Sum = 0, Most = -1;
    int Drifted = 0;
    std::string Hottest;
    for (const auto &Entry : *Hot) {
      if (!Entry.second.HasDrifted)
        continue;
      ++Drifted, Sum += Entry.second.Share;
      if (Entry.second.Share > Most)
        Most = Entry.second.Share, Hottest = Entry.first().str();
    }
    Hot->clear();
    if (!Drifted)
      return PreservedAnalyses::all();
    std::string Others = " and " + std::to_string(Drifted - 1) + " more";
    // Not a diagnostic: under -Werror a stale profile would stop the build.
    errs() << "greencc: warning: " + M.getSourceFileName() +
                  " has drifted from the profile in GREENCC_TUNE: " +
                  demangle(Hottest) + (Drifted > 1 ? Others : "") +
                  " changed, so " + std::to_string(int(Sum * 100 + 0.5)) +
                  "% of the training run's counts go unused; run `greencc "
                  "tune` again\n";
    return PreservedAnalyses::all();
  }

  HotFunctions Hot;
};

} // namespace

void registerDriftCheck(PassBuilder &Builder, StringRef Rows) {
  auto Hot = std::make_shared<StringMap<HotFunction>>();
  Builder.registerPipelineStartEPCallback(
      [=](ModulePassManager &Passes, auto...) {
        Passes.addPass(ExpectPass(Rows, Hot));
      });
  Builder.registerScalarOptimizerLateEPCallback(
      [=](FunctionPassManager &Passes, auto...) {
        Passes.addPass(MatchPass(Hot));
      });
  Builder.registerOptimizerLastEPCallback(
      [=](ModulePassManager &Passes, auto...) {
        Passes.addPass(WarnPass(Hot));
      });
}

} // namespace greencc
