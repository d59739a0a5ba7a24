// Each clue that speaks for one way of a branch adds its weight to that way's
// log odds, after Ball and Larus (1993) and Wu and Larus (1994). LLVM's own
// guess is even for most branches.

#include "Likelihood.h"

#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

#include <cmath>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace greencc {
namespace {

/// On a logarithmic scale, where zero is even.
using Odds = float;

/// The weights are a logistic regression's, on the branches that ran in 17 C
/// and C++ programs.
namespace clue {
// What the condition says.
constexpr Odds Equal = -0.5, FlagIsClear = 0.3, FlagIsSet = -0.4,
               Negative = -1.1, Large = -1.7, PointerIsBelow = 1.1,
               SumIsBelow = 1.1;
// Where the way leads.
constexpr Odds LeavesLoop = -0.6, Repeats = 0.35, SkipsBlock = 0.3,
               Returns = -0.2, JoinsMany = -0.35, SameWayOut = -0.4,
               GivesConstant = -0.75, Calls = -0.55;
} // namespace clue

/// Looking up a phi's value takes time in the number of its ways in.
constexpr unsigned MostJoined = 64;

bool isSum(Value *V) {
  return isa<GetElementPtrInst>(V) || match(V, m_Add(m_Value(), m_Value()));
}

/// What speaks for an integer comparison's being true, with this predicate.
Odds weighComparison(const ICmpInst &Test, CmpInst::Predicate Holds) {
  Value *Left = Test.getOperand(0), *Right = Test.getOperand(1);
  auto *Number = dyn_cast<ConstantInt>(Right);
  if (Holds == CmpInst::ICMP_NE)
    return 0;
  if (Holds == CmpInst::ICMP_EQ) {
    if (!Number || !Number->isZero())
      return clue::Equal;
    return match(Left, m_And(m_Value(), m_Value())) ? clue::FlagIsClear : 0;
  }
  bool Above = ICmpInst::isGT(Holds) || ICmpInst::isGE(Holds);
  if (!Number) {
    if (Above)
      return 0;
    return clue::PointerIsBelow * Left->getType()->isPointerTy() +
           clue::SumIsBelow * (isSum(Left) - isSum(Right));
  }
  if ((Holds == CmpInst::ICMP_SLT && Number->isZero()) ||
      (Holds == CmpInst::ICMP_SLE && Number->isMinusOne()))
    return clue::Negative;
  return Above && Number->getValue().sge(127) && !isSum(Left) ? clue::Large : 0;
}

Odds weighCondition(const BranchInst &Branch, bool IsTrue) {
  Value *Condition = Branch.getCondition();
  if (auto *Test = dyn_cast<ICmpInst>(Condition))
    return weighComparison(*Test, IsTrue ? Test->getPredicate()
                                         : Test->getInversePredicate());
  bool IsFlag = !isa<CmpInst>(Condition) && !isa<BinaryOperator>(Condition) &&
                !isa<SelectInst>(Condition);
  return IsFlag && IsTrue ? clue::FlagIsSet : 0;
}

bool callsFunction(const Instruction &I) {
  return isa<CallBase>(I) && !isa<IntrinsicInst>(I);
}

class Guesser {
public:
  explicit Guesser(const LoopInfo &Loops) : Loops(Loops) {}

  Odds weigh(const BranchInst &Branch, unsigned Way) const {
    const BasicBlock *From = Branch.getParent(), *To = Branch.getSuccessor(Way);
    return weighCondition(Branch, Way == 0) + weighLoops(*From, *To) +
           weighTarget(*From, *To) +
           clue::SkipsBlock *
               (Branch.getSuccessor(1 - Way)->getSingleSuccessor() == To);
  }

  bool leavesLoop(const BasicBlock &From, const BasicBlock &To) const {
    const Loop *Around = Loops.getLoopFor(&From);
    return Around && !Around->contains(&To);
  }

private:
  Odds weighLoops(const BasicBlock &From, const BasicBlock &To) const {
    bool Repeats =
        Loops.isLoopHeader(&To) && Loops.getLoopFor(&To)->contains(&From);
    return clue::LeavesLoop * leavesLoop(From, To) + clue::Repeats * Repeats;
  }

  Odds weighTarget(const BasicBlock &From, const BasicBlock &To) const {
    const BasicBlock *After = To.getSingleSuccessor(),
                     *Before = From.getSinglePredecessor();
    auto Returns = [](const BasicBlock *Block) {
      return Block && isa<ReturnInst>(Block->getTerminator());
    };
    Odds Sum = clue::Returns * (Returns(&To) || Returns(After));
    if (!To.getSinglePredecessor()) {
      bool Again = Before && isa<BranchInst>(Before->getTerminator()) &&
                   is_contained(successors(Before), &To);
      bool Many = !Loops.isLoopHeader(&To) && To.hasNPredecessorsOrMore(4);
      return Sum + clue::JoinsMany * Many + clue::SameWayOut * Again +
             clue::GivesConstant * givesConstant(From, To);
    }
    return Sum + clue::Calls * any_of(To, callsFunction) +
           clue::GivesConstant * (After && givesConstant(To, *After));
  }

  /// As for an error code, or the answer to a special case.
  bool givesConstant(const BasicBlock &From, const BasicBlock &To) const {
    return !Loops.isLoopHeader(&To) && !To.hasNPredecessorsOrMore(MostJoined) &&
           any_of(To.phis(), [&](const PHINode &Phi) {
             return isa<Constant>(Phi.getIncomingValueForBlock(&From));
           });
  }

  const LoopInfo &Loops;
};

} // namespace

void guessBranches(Function &F, FunctionAnalysisManager &FAM,
                   BranchProbabilityInfo &Guess) {
  const auto &Usual = FAM.getResult<BranchProbabilityAnalysis>(F);
  Guesser Clues(FAM.getResult<LoopAnalysis>(F));
  for (BasicBlock &Block : F) {
    SmallVector<BranchProbability, 2> Ways;
    // LLVM knows the ways that end in a cold call, an exception or a trap.
    bool IsKnown = hasGivenWeights(*Block.getTerminator());
    for (const BasicBlock *Next : successors(&Block)) {
      Ways.push_back(Usual.getEdgeProbability(&Block, unsigned(Ways.size())));
      IsKnown |= Ways.back() <
                 BranchProbability(1, Clues.leavesLoop(Block, *Next) ? 50 : 10);
    }
    auto *Branch = dyn_cast<BranchInst>(Block.getTerminator());
    if (Branch && Branch->isConditional() && !IsKnown) {
      Odds First = Clues.weigh(*Branch, 0) - Clues.weigh(*Branch, 1);
      Ways[0] = BranchProbability(1 + 998 / (1 + std::exp(-First)), 1000);
      Ways[1] = Ways[0].getCompl();
    }
    if (!Ways.empty())
      Guess.setEdgeProbability(&Block, Ways);
  }
}

} // namespace greencc
