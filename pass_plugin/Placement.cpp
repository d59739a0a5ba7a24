// Counters go on the edges off a maximum spanning tree of the flow graph (Knuth
// and Stevenson, 1973). Each block is an edge too, between its own two nodes,
// so that a block can be counted when the edges into it cannot be split.

#include "Placement.h"
#include "Likelihood.h"
#include "runtime/abi.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/DJB.h"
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
constexpr float SplitPenalty = 4;

/// Each exit of a loop that is counted there holds a few instructions, and a
/// loop with many seldom goes round for long.
constexpr size_t MostExits = 2;

/// What the probe at a loop's exit costs, in increments.
constexpr float ExitCost = 3;

/// How much more often than the compiler expects it a block may well run.
constexpr float Doubt = 4;

/// The node for everything outside the function.
constexpr unsigned Outside = 0;

/// How often something runs in one call of its function.
struct Frequency {
  /// As the compiler has it. This is recorded, for static estimates.
  float Expected = 0;
  /// By an earlier run, or else our own guess at each branch. This places the
  /// counters.
  float Guessed = 0;
};

/// The copies for a block's phis move into a split edge, and those of spilled
/// values then cost a load and a store. No vector register survives a call. So
/// the more phis, the surer a guess must be that the edge is cold.
float copyRisk(const BasicBlock &Target) {
  constexpr float Most = 64;
  float Risk = 1;
  for (const PHINode &Phi : Target.phis())
    if ((Risk *= Phi.getType()->isIntOrPtrTy() ? 2 : Most) >= Most)
      return Most;
  return Risk;
}

/// An edge that can hold a counter: before an instruction, or on a CFG edge.
struct Candidate {
  unsigned From, To;
  Frequency Runs;
  Instruction *Before;
  BasicBlock *Source = nullptr, *Target = nullptr;
  bool InBlock = false;
  /// It has a counter even where the flow could be inferred.
  bool IsRequired = false;

  float cost(bool IsRecorded) const {
    if (Before)
      return Runs.Guessed;
    return Runs.Guessed * SplitPenalty * (IsRecorded ? 1 : copyRisk(*Target));
  }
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

float share(const BranchProbabilityInfo &Info, const BasicBlock &Block,
            unsigned Way) {
  return float(Info.getEdgeProbability(&Block, Way).getNumerator()) /
         BranchProbability::getDenominator();
}

float perCall(const BlockFrequencyInfo &Info, const BasicBlock &Block) {
  return double(Info.getBlockFreq(&Block).getFrequency()) /
         Info.getBlockFreq(&Block.getParent()->getEntryBlock()).getFrequency();
}

class FlowGraph {
public:
  FlowGraph(Function &F, const Escapes &Calls, FunctionAnalysisManager &FAM)
      : F(F), Calls(Calls), BFI(FAM.getResult<BlockFrequencyAnalysis>(F)),
        BPI(FAM.getResult<BranchProbabilityAnalysis>(F)),
        Loops(FAM.getResult<LoopAnalysis>(F)),
        Dominators(FAM.getResult<DominatorTreeAnalysis>(F)), Guess(F, FAM),
        Tree(2 * F.size() + 1) {
    Guess.fill(GuessedBPI);
    GuessedBFI.calculate(F, GuessedBPI, Loops);
    unsigned Next = 1;
    for (BasicBlock &Block : F) {
      Top[&Block] = Block.isEntryBlock() ? Outside : Next;
      Next += 2;
      Bottom[&Block] = Next - 1;
    }
    for (BasicBlock *Block : depth_first(&F))
      if (Block->isEntryBlock() || !neverRuns(*Block))
        addBlock(*Block);
  }

  Placement place(const RecordedRun &Earlier) {
    Placement Result;
    Result.Key = key();
    std::vector<Arc> Arcs;
    for (const Candidate &Edge : Candidates)
      Arcs.push_back({Tree.findLeader(Edge.From), Tree.findLeader(Edge.To)});
    std::vector<double> Flows = Earlier.flows(Result.Key, Arcs);
    if (!Flows.empty())
      learn(Flows);
    for (const Candidate &Edge : Candidates)
      if (Edge.InBlock)
        Result.BlockRuns.try_emplace(Edge.Before->getParent(),
                                     Flows.empty() ? Doubt * Edge.Runs.Expected
                                                   : Edge.Runs.Guessed);
    for (unsigned Index = 1; Index < Candidates.size(); ++Index)
      tryExits(Index, !Flows.empty());

    for (unsigned Index : offTree(!Flows.empty())) {
      const Candidate &Edge = Candidates[Index];
      Instruction *At =
          Edge.Before ? Edge.Before : split(Edge.Source, Edge.Target);
      if (!At)
        continue;
      Result.Sites.push_back({At, Edge.Runs.Expected, Index});
      for (const auto &[Source, Target, Rounds] : Exits.lookup(Index))
        Result.Sites.back().Exits.push_back(
            {Source ? split(Source, Target) : firstCode(*Target), Rounds});
    }
    return Result;
  }

private:
  /// A way out of a loop. It has no source if its target has no other way in.
  struct Exit {
    BasicBlock *Source, *Target;
    Distance Rounds;
  };

  /// It has 30 bits, so that a reader may take it for a float and keep it.
  uint32_t key() const {
    uint32_t Hash = djbHash(F.getName());
    for (const Candidate &Edge : Candidates)
      Hash = (Hash * 16777619 + Edge.From) * 16777619 + Edge.To;
    return Candidates.size() > GREENCC_MOST_EDGES ? 0
                                                  : 1 + Hash % ((1 << 30) - 1);
  }

  /// The guess counts for under one run, so it only orders code that did not
  /// run.
  void learn(ArrayRef<double> Flows) {
    for (size_t Index = 0; Index < Flows.size(); ++Index) {
      Candidate &Edge = Candidates[Index];
      double Prior = Edge.Runs.Guessed / (1.0 + Edge.Runs.Guessed);
      Edge.Runs.Guessed = (Flows[Index] + Prior) / (Flows[0] + 1);
      if (Index && Edge.Source && Edge.Source == Candidates[Index - 1].Source)
        Guess.report(*Edge.Source, Flows[Index - 1], Flows[Index]);
    }
  }

  /// The edges that get a counter. The hot ones come first, where their offsets
  /// are short and they share cache lines.
  std::vector<unsigned> offTree(bool IsRecorded) {
    // Of equally hot places the last gets the counter. Let that be inside a
    // block, where it does not come between a value and a branch on it.
    std::vector<std::tuple<float, bool, unsigned>> Order;
    for (const Candidate &Edge : Candidates)
      Order.emplace_back(-Edge.cost(IsRecorded), Edge.InBlock, Order.size());
    std::sort(Order.begin() + 1, Order.end());
    std::vector<unsigned> Chosen;
    for (const auto &Rank : Order) {
      const Candidate &Edge = Candidates[std::get<2>(Rank)];
      if (Edge.IsRequired ||
          Tree.findLeader(Edge.From) == Tree.findLeader(Edge.To))
        Chosen.push_back(std::get<2>(Rank));
      else
        Tree.join(Edge.From, Edge.To);
    }
    return Chosen;
  }

  Frequency runs(const BasicBlock &Block) const {
    return {perCall(BFI, Block), perCall(GuessedBFI, Block)};
  }

  void addInBlock(unsigned From, unsigned To, Instruction *Before) {
    Candidates.push_back({From, To, runs(*Before->getParent()), Before});
    Candidates.back().InBlock = true;
  }

  /// Counts a block at the exits of the loop that it heads, if that pays. Only
  /// an earlier run can show that the loop goes round too seldom.
  void tryExits(unsigned Index, bool IsRecorded) {
    Candidate &Edge = Candidates[Index];
    if (!Edge.InBlock || Edge.From == Outside)
      return;
    BasicBlock &Header = *Edge.Before->getParent();
    const Loop *Body = Loops.getLoopFor(&Header);
    // With no branch after it, the block's mark might fall on the next block.
    if (!Body || Body->getHeader() != &Header || Header.getUniqueSuccessor() ||
        F.hasOptSize())
      return;
    std::optional<Stepper> Variable = findStepper(*Body);
    SmallVector<Loop::Edge, 4> Edges;
    Body->getExitEdges(Edges);
    SmallSetVector<Loop::Edge, 4> Ways(Edges.begin(), Edges.end());
    if (!Variable || Ways.empty() || Ways.size() > MostExits)
      return;
    float Passes = 0;
    for (auto [Source, Target] : Ways)
      if (auto Found = Numbers.find({Source, Target}); Found != Numbers.end())
        Passes += Candidates[Found->second].Runs.Guessed;
    if (IsRecorded && Edge.Runs.Guessed < ExitCost * Passes)
      return;
    Edge.IsRequired = true;
    for (auto [Source, Target] : Ways)
      if (!neverRuns(*Target))
        Exits[Index].push_back(
            {Target->getUniquePredecessor() ? nullptr : Source, Target,
             Variable->leaving(*Source, Dominators)});
  }

  void addBlock(BasicBlock &Block) {
    Instruction *End = Block.getTerminator();
    const CallInst *Tail = tailCall(Block);
    unsigned In = Top[&Block], Out = Bottom[&Block];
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

    // Calls must be exact, and machine code shows no edge into a landing pad.
    bool IsRequired = Block.isEntryBlock() || Block.isEHPad();
    unsigned HeadEnd = Escape ? Outside : Out;
    if (!IsRequired && (isa<IndirectBrInst>(End) || isBareReturn(&Block)))
      // The back end copies these into their predecessors if they stay small.
      Tree.join(In, HeadEnd);
    else {
      addInBlock(In, HeadEnd, firstCode(Block));
      Candidates.back().IsRequired = IsRequired;
    }
    if (Escape)
      addInBlock(Outside, Out, Escape->getNextNode());
    if (!Leaves)
      addSuccessors(Block, Out);
  }

  void addSuccessors(BasicBlock &Block, unsigned Out) {
    Instruction *End = Block.getTerminator();
    SmallMapVector<BasicBlock *, Frequency, 4> Ways;
    Frequency Whole = runs(Block);
    for (unsigned Way = 0; Way < End->getNumSuccessors(); ++Way) {
      Frequency &Runs = Ways[End->getSuccessor(Way)];
      Runs.Expected += Whole.Expected * share(BPI, Block, Way);
      Runs.Guessed += Whole.Guessed * share(GuessedBPI, Block, Way);
    }
    for (auto &[Next, Runs] : Ways) {
      if (neverRuns(*Next))
        continue;
      if (Next->isEHPad() || isa<IndirectBrInst>(End) || isa<CallBrInst>(End)) {
        Tree.join(Out, Top[Next]);
        continue;
      }
      Candidate Edge{Out, Top[Next], Runs, nullptr, &Block, Next};
      if (Ways.size() == 1)
        Edge.Runs = Whole, Edge.Before = End;
      else if (Next->getUniquePredecessor())
        Edge.Runs = runs(*Next), Edge.Before = firstCode(*Next);
      Numbers[{&Block, Next}] = Candidates.size();
      Candidates.push_back(Edge);
    }
  }

  Instruction *split(BasicBlock *Source, BasicBlock *Target) {
    BasicBlock *&Between = Detours[{Source, Target}];
    if (!Between)
      Between = SplitCriticalEdge(
          Source, Target,
          CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
    return Between ? Between->getTerminator() : nullptr;
  }

  Function &F;
  const Escapes &Calls;
  const BlockFrequencyInfo &BFI;
  const BranchProbabilityInfo &BPI;
  const LoopInfo &Loops;
  const DominatorTree &Dominators;
  Guesser Guess;
  BranchProbabilityInfo GuessedBPI;
  BlockFrequencyInfo GuessedBFI;
  DenseMap<std::pair<BasicBlock *, BasicBlock *>, BasicBlock *> Detours;
  /// Of the candidates between blocks.
  DenseMap<std::pair<BasicBlock *, BasicBlock *>, unsigned> Numbers;
  /// By the candidate in a loop's header.
  DenseMap<unsigned, SmallVector<Exit, MostExits>> Exits;
  DenseMap<const BasicBlock *, unsigned> Top, Bottom;
  /// Nodes joined by edges whose flow will be inferred and not counted.
  IntEqClasses Tree;
  /// The first is the function's entry.
  std::vector<Candidate> Candidates;
};

} // namespace

Placement placeCounters(Function &F, const Escapes &Calls,
                        const RecordedRun &Earlier,
                        FunctionAnalysisManager &FAM) {
  Placement Result = FlowGraph(F, Calls, FAM).place(Earlier);
  trapAfterNoReturn(F);
  return Result;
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
