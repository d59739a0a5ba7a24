#include "Lookups.h"

#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace greencc {
namespace {

/// For each call of the function. A lookup takes three times the instructions
/// that save and restore a register.
constexpr float MostLookupRuns = 0.3;

/// Each adds to the code, and to the time to compile it.
constexpr size_t MostLookups = 3;

bool clobbersRegisters(const Instruction &I) {
  if (auto *Copy = dyn_cast<MemIntrinsic>(&I))
    return !isa<Constant>(Copy->getLength());
  auto *Call = dyn_cast<CallBase>(&I);
  return Call && !Call->isInlineAsm() && !isa<IntrinsicInst>(Call);
}

} // namespace

std::vector<Instruction *> repeatedLookups(Function &F,
                                           const Placement &Counters) {
  if (F.hasOptNone() || F.hasOptSize())
    return {};
  // From each probe, walk back to the calls that it may follow.
  SmallVector<Instruction *, 32> Pending;
  for (const CounterSite &Site : drop_begin(Counters.Sites)) {
    if (Site.Exits.empty())
      Pending.push_back(Site.Before);
    for (const LoopExit &Exit : Site.Exits)
      Pending.push_back(Exit.Before);
  }
  SmallPtrSet<const Instruction *, 32> Seen;
  std::vector<Instruction *> Places;
  float Runs = 0;
  while (!Pending.empty()) {
    Instruction *At = Pending.pop_back_val();
    if (!Seen.insert(At).second)
      continue;
    Instruction *Previous = At->getPrevNode();
    if (!Previous) {
      for (BasicBlock *From : predecessors(At->getParent())) {
        if (isa<CallBase>(From->getTerminator()))
          return {}; // nothing can follow it in its block
        Pending.push_back(From->getTerminator());
      }
    } else if (!clobbersRegisters(*Previous))
      Pending.push_back(Previous);
    else {
      Places.push_back(At);
      Runs += Counters.BlockRuns.lookup(At->getParent());
      if (Runs > MostLookupRuns || Places.size() > MostLookups)
        return {};
    }
  }
  return Places;
}

} // namespace greencc
