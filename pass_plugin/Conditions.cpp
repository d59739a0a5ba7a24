// This follows the choices of LLVM's instruction selection. Where the two
// disagree, either the code differs slightly from clang's or one short block's
// count is an estimate. Neither is an error.

#include "Conditions.h"
#include "Likelihood.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/PatternMatch.h"

#include <optional>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace greencc {
namespace {

struct PendingBranch {
  BranchInst *Branch;
  BranchProbability Taken;
  /// For half of a branch that was split, whether that was on an `and`.
  std::optional<bool> PartOfAnd = std::nullopt;
};

/// How far the back end looks into a condition.
constexpr unsigned SearchLimit = 6;

using Inputs = SetVector<Instruction *>;

/// Gathers what a value is computed from. False if the search was cut short.
bool gather(Value *V, Inputs &Found, const Inputs &Excluded, unsigned Depth) {
  if (Depth >= SearchLimit)
    return false;
  auto *I = dyn_cast<Instruction>(V);
  return !I || Excluded.count(I) || !Found.insert(I) ||
         all_of(I->operands(), [&](Value *Operand) {
           return gather(Operand, Found, Excluded, Depth + 1);
         });
}

/// Whether the work that only the second test needs has at most this latency.
bool isCheap(Value *Condition, Value *First, Value *Second, int Latency,
             const TargetTransformInfo &TTI) {
  Inputs OfFirst, OfSecond;
  gather(First, OfFirst, {}, 0);
  if (!gather(Second, OfSecond, OfFirst, 0))
    return false;
  auto NeededAnyway = [&](Instruction *I) {
    return any_of(I->users(), [&](User *U) {
      return U != Condition && !OfSecond.count(cast<Instruction>(U));
    });
  };
  for (unsigned Round = 0; Round < SearchLimit; ++Round)
    if (auto Needed = find_if(OfSecond, NeededAnyway); Needed != OfSecond.end())
      OfSecond.erase(Needed);
  InstructionCost Cost = 0;
  for (Instruction *I : OfSecond)
    Cost += TTI.getInstructionCost(I, TargetTransformInfo::TCK_Latency);
  return Cost <= Latency;
}

/// Pairs that instruction selection folds into one test.
bool foldsIntoOneTest(Value *First, Value *Second) {
  if (isa<ExtractElementInst>(First) && isa<ExtractElementInst>(Second))
    return true;
  auto *A = dyn_cast<CmpInst>(First), *B = dyn_cast<CmpInst>(Second);
  return A && B && is_contained(A->operands(), B->getOperand(0)) &&
         is_contained(A->operands(), B->getOperand(1));
}

bool isEquality(Value *V) {
  auto *Compare = dyn_cast<ICmpInst>(V);
  return Compare && Compare->getPredicate() == ICmpInst::ICMP_EQ;
}

void setProbability(const PendingBranch &Pending) {
  Pending.Branch->setMetadata(
      LLVMContext::MD_prof,
      MDBuilder(Pending.Branch->getContext())
          .createBranchWeights(Pending.Taken.getNumerator(),
                               Pending.Taken.getCompl().getNumerator()));
}

/// Splits one branch in two, and adds both halves to the work list.
void split(PendingBranch Whole, bool IsAnd, Value *First, Value *Second,
           SmallVectorImpl<PendingBranch> &Work) {
  BranchInst *Branch = Whole.Branch;
  auto *Condition = cast<Instruction>(Branch->getCondition());
  BasicBlock *Head = Branch->getParent();
  BasicBlock *Rest = Head->splitBasicBlock(Branch);
  BasicBlock *Shortcut = Branch->getSuccessor(IsAnd ? 1 : 0);
  for (PHINode &Phi : Shortcut->phis())
    Phi.addIncoming(Phi.getIncomingValueForBlock(Rest), Head);
  Instruction *Join = Head->getTerminator();
  BranchInst *Early = IRBuilder<>(Join).CreateCondBr(
      First, IsAnd ? Rest : Shortcut, IsAnd ? Shortcut : Rest);
  Join->eraseFromParent();
  if (!hasGivenWeights(*Branch))
    for (BranchInst *Half : {Early, Branch})
      Half->setMetadata(MadeUpWeights, MDNode::get(Half->getContext(), {}));
  Branch->setCondition(Second);
  Condition->eraseFromParent();
  if (auto *Test = dyn_cast<Instruction>(Second))
    if (Test->getParent() == Head && Test->hasOneUse() && !isa<PHINode>(Test) &&
        !Test->mayReadOrWriteMemory() && !Test->mayHaveSideEffects())
      Test->moveBefore(*Rest, Rest->begin());

  // Each test is taken to account for half of the flow into the shortcut.
  BranchProbability Half = (IsAnd ? Whole.Taken.getCompl() : Whole.Taken) / 2;
  BranchProbability Later(Half.getNumerator(), Half.getCompl().getNumerator());
  Work.push_back({Early, IsAnd ? Half.getCompl() : Half, IsAnd});
  setProbability(Work.back());
  Work.push_back({Branch, IsAnd ? Later.getCompl() : Later, IsAnd});
  setProbability(Work.back());
}

} // namespace

void splitConditions(Function &F, Isa Target, FunctionAnalysisManager &FAM) {
  if (splitSwitches(F, Target))
    FAM.invalidate(F, PreservedAnalyses::none());
  const auto &BPI = FAM.getResult<BranchProbabilityAnalysis>(F);
  const auto &TTI = FAM.getResult<TargetIRAnalysis>(F);
  // These back ends evaluate a cheap second test without a branch.
  bool MergesCheapTests = Target == Isa::AArch64 || LLVM_VERSION_MAJOR >= 19;
  SmallVector<PendingBranch, 32> Work;
  for (BasicBlock &Block : F)
    if (auto *Branch = dyn_cast<BranchInst>(Block.getTerminator()))
      if (Branch->isConditional() && !Block.getUniqueSuccessor() &&
          !Branch->hasMetadata(LLVMContext::MD_unpredictable))
        Work.push_back({Branch, BPI.getEdgeProbability(&Block, 0u)});

  bool Changed = false;
  while (!Work.empty()) {
    PendingBranch Next = Work.pop_back_val();
    auto *Condition = dyn_cast<Instruction>(Next.Branch->getCondition());
    if (!Condition || !Condition->hasOneUse())
      continue;
    Value *First, *Second;
    bool IsAnd =
        match(Condition, m_LogicalAnd(m_Value(First), m_Value(Second)));
    if (!IsAnd &&
        !match(Condition, m_LogicalOr(m_Value(First), m_Value(Second))))
      continue;
    if (Next.PartOfAnd && *Next.PartOfAnd != IsAnd) {
      // The back end would have kept this operand whole. The mark keeps it so.
      Next.Branch->setMetadata(LLVMContext::MD_unpredictable,
                               MDBuilder(F.getContext()).createUnpredictable());
      continue;
    }
    if (!Next.PartOfAnd) {
      bool IsLopsided = (IsAnd ? Next.Taken : Next.Taken.getCompl()) >
                        BranchProbability(4, 5);
      int Latency = 2 + (IsAnd && isEquality(First) && isEquality(Second));
      if (foldsIntoOneTest(First, Second) ||
          (MergesCheapTests && !IsLopsided &&
           isCheap(Condition, First, Second, Latency, TTI)))
        continue;
    }
    split(Next, IsAnd, First, Second, Work);
    Changed = true;
  }
  if (Changed)
    FAM.invalidate(F, PreservedAnalyses::none());
}

} // namespace greencc
