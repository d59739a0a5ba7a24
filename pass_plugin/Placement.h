// Chooses where a function's counters go.

#ifndef GREENCC_PLACEMENT_H
#define GREENCC_PLACEMENT_H

#include "Recorded.h"
#include "Rounds.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/PassManager.h"

#include <vector>

namespace llvm {
class CallBase;
class Instruction;
} // namespace llvm

namespace greencc {

/// Knows which calls may not come back exactly once: through exit, longjmp, an
/// exception, fork or setjmp. Flow is not conserved across those.
class Escapes {
public:
  explicit Escapes(const llvm::Module &M);
  bool mayEscape(const llvm::CallBase &Call) const;

private:
  llvm::SmallPtrSet<const llvm::Function *, 32> Returning;
};

struct LoopExit {
  llvm::Instruction *Before;
  Distance Rounds;
};

struct CounterSite {
  llvm::Instruction *Before;
  /// Executions per call of the function, as the compiler expects them.
  float Expected;
  /// The number of its edge in the function's flow graph.
  unsigned Edge;
  /// If there are any, the site heads a loop, and its counter is added to only
  /// where that loop is left.
  llvm::SmallVector<LoopExit, 0> Exits = {};
};

struct Placement {
  /// The first counts calls. The rest are in order of use, hottest first.
  std::vector<CounterSite> Sites;
  /// Stands for the function's name and flow graph. Zero if that is too large.
  uint32_t Key;
  /// How often, at most, each block is likely to run in one call.
  llvm::DenseMap<const llvm::BasicBlock *, float> BlockRuns;
};

/// The fewest and coldest places whose counts give every block's count by flow
/// conservation. Critical edges are split as needed.
Placement placeCounters(llvm::Function &F, const Escapes &Calls,
                        const RecordedRun &Earlier,
                        llvm::FunctionAnalysisManager &FAM);

/// That also puts a trap after each call that never returns. AArch64's back end
/// deletes such a trap, unless this has made it forget which calls those are.
void forgetNoReturn(llvm::Module &M);

} // namespace greencc

#endif
