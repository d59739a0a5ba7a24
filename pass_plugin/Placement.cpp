// Counters go on the edges off a maximum spanning tree of the flow graph (Knuth
// and Stevenson, 1973). Each block is an edge too, between its own two nodes,
// so that a block can be counted when the edges into it cannot be split.

#include "Placement.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace greencc {

Escapes::Escapes(const Module &M) {
  // Start from "everything returns", so that recursion alone is no escape.
  SmallVector<const Function *, 32> Pending;
  for (const Function &F : M)
    if (!F.isDeclaration() && !F.isInterposable()) {
      Returning.insert(&F);
      Pending.push_back(&F);
    }
  auto EscapesFrom = [&](const BasicBlock &Block) {
    return any_of(Block, [&](const Instruction &I) {
      auto *Call = dyn_cast<CallBase>(&I);
      return Call ? mayEscape(*Call) : isa<ResumeInst>(I);
    });
  };
  while (!Pending.empty()) {
    const Function *F = Pending.pop_back_val();
    if (!Returning.count(F) || none_of(*F, EscapesFrom))
      continue;
    Returning.erase(F);
    for (const User *U : F->users())
      if (auto *Call = dyn_cast<CallBase>(U))
        Pending.push_back(Call->getFunction());
  }
}

bool Escapes::mayEscape(const CallBase &Call) const {
  if (Call.doesNotReturn() || Call.hasFnAttr(Attribute::ReturnsTwice))
    return true;
  if (Call.isInlineAsm() || isa<IntrinsicInst>(Call))
    return false;
  if (Call.hasFnAttr(Attribute::WillReturn) && Call.doesNotThrow())
    return false;
  return !Returning.count(Call.getCalledFunction());
}

namespace {

/// A counter on a critical edge needs a block of its own, and often a jump. It
/// also moves copies and spills about, which no reader can tell from the code.
constexpr float SplitPenalty = 8;

/// The node for everything outside the function.
constexpr unsigned Outside = 0;

/// An edge that can hold a counter: before an instruction, or on a CFG edge.
struct Candidate {
  unsigned From, To;
  float Expected;
  Instruction *Before;
  BasicBlock *Source = nullptr, *Target = nullptr;
  bool InBlock = false;

  float cost() const { return Before ? Expected : Expected * SplitPenalty; }
};

bool emitsNoCode(const Instruction &I) {
  return isa<PHINode>(I) || I.isDebugOrPseudoInst() || I.isLifetimeStartOrEnd();
}

bool holdsOnlyTerminator(const BasicBlock &Block) {
  return all_of(Block, [](const Instruction &I) {
    return I.isTerminator() || emitsNoCode(I);
  });
}

bool isBareReturn(const BasicBlock *Block) {
  return Block && isa<ReturnInst>(Block->getTerminator()) &&
         holdsOnlyTerminator(*Block);
}

bool neverRuns(const BasicBlock &Block) {
  return isa<UnreachableInst>(Block.getTerminator()) &&
         holdsOnlyTerminator(Block);
}

/// The call that the back end may turn into a jump. A counter after it would
/// prevent that, and make deep recursion overflow the stack.
const CallInst *tailCall(const BasicBlock &Block) {
  const Instruction *End = Block.getTerminator();
  if (!isa<ReturnInst>(End) &&
      !(isa<BranchInst>(End) && isBareReturn(Block.getSingleSuccessor())))
    return nullptr;
  for (const Instruction &I : drop_begin(reverse(Block))) {
    if (emitsNoCode(I) || isa<CastInst>(I) || isa<ExtractValueInst>(I) ||
        isa<InsertValueInst>(I))
      continue;
    auto *Call = dyn_cast<CallInst>(&I);
    return Call && Call->isTailCall() && !Call->isInlineAsm() &&
                   (!isa<IntrinsicInst>(Call) || isa<MemIntrinsic>(Call))
               ? Call
               : nullptr;
  }
  return nullptr;
}

Instruction *firstCode(BasicBlock &Block) {
  auto At = Block.getFirstInsertionPt();
  while (isa<AllocaInst>(*At) && cast<AllocaInst>(*At).isStaticAlloca())
    ++At;
  return &*At;
}

/// Machine code seems to fall from a call that never returns into whichever
/// block comes next. A trap after the call tells the reader that it does not.
void trapAfterNoReturn(Function &F) {
  for (BasicBlock &Block : F) {
    Instruction *End = Block.getTerminator();
    if (!isa<UnreachableInst>(End))
      continue;
    bool AfterCall =
        holdsOnlyTerminator(Block)
            ? any_of(predecessors(&Block),
                     [](BasicBlock *From) {
                       return isa<InvokeInst>(From->getTerminator());
                     })
            : !isa<IntrinsicInst>(End->getPrevNode());
    if (AfterCall)
      IRBuilder<>(End).CreateIntrinsic(Intrinsic::trap, ArrayRef<Type *>(),
                                       ArrayRef<Value *>());
  }
}

class FlowGraph {
public:
  FlowGraph(Function &F, const Escapes &Calls, FunctionAnalysisManager &FAM)
      : Calls(Calls), BFI(FAM.getResult<BlockFrequencyAnalysis>(F)),
        BPI(FAM.getResult<BranchProbabilityAnalysis>(F)),
        EntryFrequency(BFI.getBlockFreq(&F.getEntryBlock()).getFrequency()),
        Tree(2 * F.size() + 1) {
    unsigned Next = 1;
    for (BasicBlock &Block : F) {
      Top[&Block] = Next;
      Next += 2;
    }
    for (BasicBlock *Block : depth_first(&F))
      if (Block->isEntryBlock() || !neverRuns(*Block))
        addBlock(*Block);
  }

  std::vector<CounterSite> chooseSites() {
    // Of equally hot places the last gets the counter. Let that be inside a
    // block, where it does not come between a value and a branch on it.
    std::vector<std::tuple<float, bool, size_t>> Order;
    for (const Candidate &Edge : Candidates)
      Order.emplace_back(-Edge.cost(), Edge.InBlock, Order.size());
    llvm::sort(Order);
    for (const auto &Rank : Order) {
      const Candidate &Edge = Candidates[std::get<2>(Rank)];
      if (Tree.findLeader(Edge.From) != Tree.findLeader(Edge.To))
        Tree.join(Edge.From, Edge.To);
      else if (Instruction *At = Edge.Before ? Edge.Before : split(Edge))
        Sites.push_back({At, Edge.Expected});
    }
    return std::move(Sites);
  }

private:
  float expected(const BasicBlock &Block) const {
    return BFI.getBlockFreq(&Block).getFrequency() / EntryFrequency;
  }

  void addInBlock(unsigned From, unsigned To, Instruction *Before) {
    Candidates.push_back({From, To, expected(*Before->getParent()), Before});
    Candidates.back().InBlock = true;
  }

  void addBlock(BasicBlock &Block) {
    Instruction *End = Block.getTerminator();
    const CallInst *Tail = tailCall(Block);
    unsigned In = Top[&Block], Out = In + 1;
    bool Leaves = Tail || succ_empty(&Block);
    if (Leaves || isa<InvokeInst>(End))
      Tree.join(Out, Outside);

    // What follows a block's last escape runs a different number of times.
    Instruction *Escape = nullptr;
    if (!isa<InvokeInst>(End) && !isa<UnreachableInst>(End))
      for (Instruction &I : Block)
        if (auto *Call = dyn_cast<CallInst>(&I))
          if (Call != Tail && Calls.mayEscape(*Call))
            Escape = Call;
    if (Escape)
      addInBlock(Outside, Out, Escape->getNextNode());

    unsigned HeadEnd = Escape ? Outside : Out;
    if (Block.isEntryBlock() || Block.isEHPad())
      // Calls must be exact, and machine code shows no edge into a landing pad.
      Sites.push_back({firstCode(Block), expected(Block)});
    else if (isa<IndirectBrInst>(End) || isBareReturn(&Block))
      // The back end copies these into their predecessors if they stay small.
      Tree.join(In, HeadEnd);
    else
      addInBlock(In, HeadEnd, firstCode(Block));

    if (!Leaves)
      addSuccessors(Block, Out);
  }

  void addSuccessors(BasicBlock &Block, unsigned Out) {
    Instruction *End = Block.getTerminator();
    SmallPtrSet<BasicBlock *, 8> Seen;
    for (BasicBlock *Next : successors(&Block)) {
      if (!Seen.insert(Next).second || neverRuns(*Next))
        continue;
      float Expected = expected(Block) *
                       BPI.getEdgeProbability(&Block, Next).getNumerator() /
                       BranchProbability::getDenominator();
      if (Next->isEHPad() || isa<IndirectBrInst>(End) || isa<CallBrInst>(End))
        Tree.join(Out, Top[Next]);
      else if (Block.getUniqueSuccessor())
        Candidates.push_back({Out, Top[Next], Expected, End});
      else if (Next->getUniquePredecessor())
        Candidates.push_back(
            {Out, Top[Next], expected(*Next), firstCode(*Next)});
      else
        Candidates.push_back({Out, Top[Next], Expected, nullptr, &Block, Next});
    }
  }

  static Instruction *split(const Candidate &Edge) {
    BasicBlock *Between = SplitCriticalEdge(
        Edge.Source, Edge.Target,
        CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
    return Between ? Between->getTerminator() : nullptr;
  }

  const Escapes &Calls;
  const BlockFrequencyInfo &BFI;
  const BranchProbabilityInfo &BPI;
  const double EntryFrequency;
  DenseMap<const BasicBlock *, unsigned> Top;
  /// Nodes joined by edges whose flow will be inferred and not counted.
  IntEqClasses Tree;
  std::vector<Candidate> Candidates;
  std::vector<CounterSite> Sites;
};

} // namespace

std::vector<CounterSite> placeCounters(Function &F, const Escapes &Calls,
                                       FunctionAnalysisManager &FAM) {
  std::vector<CounterSite> Sites = FlowGraph(F, Calls, FAM).chooseSites();
  trapAfterNoReturn(F);
  return Sites;
}

void forgetNoReturn(Module &M) {
  for (Function &F : M) {
    if (!F.isIntrinsic())
      F.removeFnAttr(Attribute::NoReturn);
    for (BasicBlock &Block : F)
      for (Instruction &I : Block)
        if (auto *Call = dyn_cast<CallBase>(&I))
          Call->removeFnAttr(Attribute::NoReturn);
  }
}

} // namespace greencc
