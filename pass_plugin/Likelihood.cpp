// Each clue that speaks for one way of a branch adds its weight to that way's
// log odds, after Ball and Larus (1993) and Wu and Larus (1994). LLVM's own
// guess is even for most branches.

#include "Likelihood.h"

#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

#include <bitset>
#include <cmath>
#include <cstdio>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace greencc {
namespace {

/// What the condition says, and then where the way leads. The weights are in
/// log odds. `python -m benchmarks.branch_weights` fits them.
#define GREENCC_EACH_CLUE(X)                                                   \
  X(Equal, -0.5)                                                               \
  X(FlagIsClear, 0.3)                                                          \
  X(FlagIsSet, -0.4)                                                           \
  X(Negative, -1.1)                                                            \
  X(Large, -1.7)                                                               \
  X(PointerIsBelow, 1.1)                                                       \
  X(SumIsBelow, 1.1)                                                           \
  X(BelowSum, -1.1)                                                            \
  X(LeavesLoop, -0.6)                                                          \
  X(Repeats, 0.35)                                                             \
  X(SkipsBlock, 0.3)                                                           \
  X(Returns, -0.2)                                                             \
  X(JoinsMany, -0.35)                                                          \
  X(SameWayOut, -0.4)                                                          \
  X(GivesConstant, -0.75)                                                      \
  X(Calls, -0.55)

/// Nearly every real branch goes almost always one way. So a guess places
/// counters better if it is taken to be far surer than the fit says.
constexpr double Confidence = 4;

namespace clue {
#define CLUE_ID(Name, Weight) Name,
#define CLUE_NAME(Name, Weight) #Name,
#define CLUE_WEIGHT(Name, Weight) Weight,
enum { GREENCC_EACH_CLUE(CLUE_ID) Count };
constexpr const char *Names[] = {GREENCC_EACH_CLUE(CLUE_NAME)};
constexpr double Weights[] = {GREENCC_EACH_CLUE(CLUE_WEIGHT)};
} // namespace clue

using Clues = std::bitset<clue::Count>;

/// Looking up a phi's value takes time in the number of its ways in.
constexpr unsigned MostJoined = 64;

bool isSum(Value *V) {
  return isa<GetElementPtrInst>(V) || match(V, m_Add(m_Value(), m_Value()));
}

/// For an integer comparison's being true, with this predicate.
void readComparison(const ICmpInst &Test, CmpInst::Predicate Holds,
                    Clues &Found) {
  Value *Left = Test.getOperand(0), *Right = Test.getOperand(1);
  auto *Number = dyn_cast<ConstantInt>(Right);
  bool Above = ICmpInst::isGT(Holds) || ICmpInst::isGE(Holds);
  if (Holds == CmpInst::ICMP_NE)
    return;
  if (Holds == CmpInst::ICMP_EQ) {
    Found[clue::Equal] = !Number || !Number->isZero();
    Found[clue::FlagIsClear] =
        !Found[clue::Equal] && match(Left, m_And(m_Value(), m_Value()));
  } else if (Number) {
    Found[clue::Negative] =
        (Holds == CmpInst::ICMP_SLT && Number->isZero()) ||
        (Holds == CmpInst::ICMP_SLE && Number->isMinusOne());
    Found[clue::Large] = Above && Number->getValue().sge(127) && !isSum(Left);
  } else if (!Above) {
    Found[clue::PointerIsBelow] = Left->getType()->isPointerTy();
    Found[clue::SumIsBelow] = isSum(Left);
    Found[clue::BelowSum] = isSum(Right);
  }
}

void readCondition(Value *Condition, bool IsTrue, Clues &Found) {
  if (auto *Test = dyn_cast<ICmpInst>(Condition))
    readComparison(*Test,
                   IsTrue ? Test->getPredicate() : Test->getInversePredicate(),
                   Found);
  Found[clue::FlagIsSet] = IsTrue && !isa<CmpInst>(Condition) &&
                           !isa<BinaryOperator>(Condition) &&
                           !isa<SelectInst>(Condition);
}

bool callsFunction(const Instruction &I) {
  return isa<CallBase>(I) && !isa<IntrinsicInst>(I);
}

bool leavesLoop(const BasicBlock &From, const BasicBlock &To,
                const LoopInfo &Loops) {
  const Loop *Around = Loops.getLoopFor(&From);
  return Around && !Around->contains(&To);
}

/// As for an error code, or the answer to a special case.
bool givesConstant(const BasicBlock &From, const BasicBlock &To,
                   const LoopInfo &Loops) {
  return !Loops.isLoopHeader(&To) && !To.hasNPredecessorsOrMore(MostJoined) &&
         any_of(To.phis(), [&](const PHINode &Phi) {
           return isa<Constant>(Phi.getIncomingValueForBlock(&From));
         });
}

Clues cluesFor(const BranchInst &Branch, unsigned Way, const LoopInfo &Loops) {
  const BasicBlock &From = *Branch.getParent(), &To = *Branch.getSuccessor(Way),
                   &Other = *Branch.getSuccessor(1 - Way);
  const BasicBlock *After = To.getSingleSuccessor(),
                   *Before = From.getSinglePredecessor();
  auto Returns = [](const BasicBlock *Block) {
    return Block && isa<ReturnInst>(Block->getTerminator());
  };
  Clues Found;
  readCondition(Branch.getCondition(), Way == 0, Found);
  Found[clue::LeavesLoop] = leavesLoop(From, To, Loops);
  Found[clue::Repeats] =
      Loops.isLoopHeader(&To) && Loops.getLoopFor(&To)->contains(&From);
  Found[clue::SkipsBlock] = Other.getSingleSuccessor() == &To;
  Found[clue::Returns] = Returns(&To) || Returns(After);
  if (To.getSinglePredecessor()) {
    Found[clue::Calls] = any_of(To, callsFunction);
    Found[clue::GivesConstant] = After && givesConstant(To, *After, Loops);
  } else {
    Found[clue::SameWayOut] = Before &&
                              isa<BranchInst>(Before->getTerminator()) &&
                              is_contained(successors(Before), &To);
    Found[clue::JoinsMany] =
        !Loops.isLoopHeader(&To) && To.hasNPredecessorsOrMore(4);
    Found[clue::GivesConstant] = givesConstant(From, To, Loops);
  }
  return Found;
}

double weigh(const Clues &Found) {
  double Sum = 0;
  for (unsigned Index = 0; Index < clue::Count; ++Index)
    Sum += Found[Index] * clue::Weights[Index];
  return Sum;
}

} // namespace

Guesser::Guesser(Function &F, FunctionAnalysisManager &FAM)
    : F(F), Usual(FAM.getResult<BranchProbabilityAnalysis>(F)),
      Loops(FAM.getResult<LoopAnalysis>(F)) {}

const BranchInst *Guesser::openBranch(const BasicBlock &Block) const {
  auto *Branch = dyn_cast<BranchInst>(Block.getTerminator());
  if (!Branch || !Branch->isConditional() || hasGivenWeights(*Branch))
    return nullptr;
  // LLVM knows the ways that end in a cold call, an exception or a trap.
  for (unsigned Way : {0, 1})
    if (Usual.getEdgeProbability(&Block, Way) <
        BranchProbability(
            1, leavesLoop(Block, *Branch->getSuccessor(Way), Loops) ? 50 : 10))
      return nullptr;
  return Branch;
}

void Guesser::fill(BranchProbabilityInfo &Guess) const {
  for (BasicBlock &Block : F) {
    SmallVector<BranchProbability, 2> Ways;
    while (Ways.size() < succ_size(&Block))
      Ways.push_back(Usual.getEdgeProbability(&Block, unsigned(Ways.size())));
    if (const BranchInst *Branch = openBranch(Block)) {
      double First = weigh(cluesFor(*Branch, 0, Loops)) -
                     weigh(cluesFor(*Branch, 1, Loops));
      Ways[0] = BranchProbability(1 + 998 / (1 + std::exp(-Confidence * First)),
                                  1000);
      Ways[1] = Ways[0].getCompl();
    }
    if (!Ways.empty())
      Guess.setEdgeProbability(&Block, Ways);
  }
}

void Guesser::report(const BasicBlock &Block, double First,
                     double Second) const {
  static const char *Path = getenv("GREENCC_CLUES");
  const BranchInst *Branch =
      Path && First + Second > 0 ? openBranch(Block) : nullptr;
  FILE *File = Branch ? fopen(Path, "a") : nullptr;
  if (!File)
    return;
  fprintf(File, "%.0f %.0f", First, Second);
  for (unsigned Way : {0, 1}) {
    Clues Found = cluesFor(*Branch, Way, Loops);
    for (unsigned Index = 0; Index < clue::Count; ++Index)
      if (Found[Index])
        fprintf(File, " %c%s", "+-"[Way], clue::Names[Index]);
  }
  fputs("\n", File);
  fclose(File);
}

} // namespace greencc
