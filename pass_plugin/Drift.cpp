#include "Drift.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace greencc {
namespace {

/// The share of each hot function that has not been seen with its profile.
using Unmatched = std::shared_ptr<StringMap<double>>;

/// A link runs no pass at this point, so it expects nothing.
struct ExpectPass : PassInfoMixin<ExpectPass> {
  ExpectPass(StringRef Rows, Unmatched Left) : Rows(Rows), Left(Left) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (StringRef Row : split(Rows, '\n')) {
      auto [File, Rest] = Row.split('\t');
      auto [Symbol, Share] = Rest.split('\t');
      if (File == M.getSourceFileName())
        Share.getAsDouble((*Left)[Symbol]);
    }
    return PreservedAnalyses::all();
  }

  StringRef Rows;
  Unmatched Left;
};

/// Meets every function before it is inlined. LLVM gives one an entry count
/// only if its control flow is still that of the profile.
struct MatchPass : PassInfoMixin<MatchPass> {
  explicit MatchPass(Unmatched Left) : Left(Left) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    if (F.getEntryCount())
      Left->erase(F.getName());
    return PreservedAnalyses::all();
  }

  Unmatched Left;
};

struct WarnPass : PassInfoMixin<WarnPass> {
  explicit WarnPass(Unmatched Left) : Left(Left) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    double Sum = 0, Most = -1;
    std::string Hottest;
    for (const auto &Entry : *Left) {
      Sum += Entry.second;
      if (Entry.second > Most)
        Most = Entry.second, Hottest = Entry.first().str();
    }
    if (Left->empty())
      return PreservedAnalyses::all();
    std::string Others = " and " + std::to_string(Left->size() - 1) + " more";
    // Not a diagnostic: under -Werror a stale profile would stop the build.
    errs() << "greencc: warning: " + M.getSourceFileName() +
                  " has drifted from the profile in GREENCC_TUNE: " +
                  demangle(Hottest) + (Left->size() > 1 ? Others : "") +
                  " changed, so " + std::to_string(int(Sum * 100 + 0.5)) +
                  "% of the training run's counts go unused; run `greencc "
                  "tune` again\n";
    Left->clear();
    return PreservedAnalyses::all();
  }

  Unmatched Left;
};

} // namespace

void registerDriftCheck(PassBuilder &Builder, StringRef Rows) {
  auto Left = std::make_shared<StringMap<double>>();
  Builder.registerPipelineStartEPCallback(
      [=](ModulePassManager &Passes, auto...) {
        Passes.addPass(ExpectPass(Rows, Left));
      });
  Builder.registerScalarOptimizerLateEPCallback(
      [=](FunctionPassManager &Passes, auto...) {
        Passes.addPass(MatchPass(Left));
      });
  Builder.registerOptimizerLastEPCallback(
      [=](ModulePassManager &Passes, auto...) {
        Passes.addPass(WarnPass(Left));
      });
}

} // namespace greencc
