// The back end lowers a switch of scattered cases to a tree of comparisons
// whose leaves all fall to the default, where no counter could tell them apart.
// This builds the tree beforehand, and leaves each possible jump table or bit
// test whole.

#include "Conditions.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace greencc {
namespace {

// The back end's own thresholds.
constexpr size_t MostLeafTests = 3, MostBitTests = 3, BitTestWidth = 64;
constexpr uint64_t TablePercent = 10, SmallCodeTablePercent = 40;

size_t leastTableCases(const Function &F, Isa Target) {
  if (F.getFnAttribute("no-jump-tables").getValueAsBool())
    return SIZE_MAX;
  if (Target == Isa::X86_64 || LLVM_VERSION_MAJOR < 18)
    return 4;
  return LLVM_VERSION_MAJOR < 21 ? 13 : 10;
}

struct Case {
  ConstantInt *Value;
  BasicBlock *Target;
};
using Group = ArrayRef<Case>;

/// Runs of sorted cases that one test can probably serve.
std::vector<Group> groupCases(Group Cases, size_t LeastTableCases,
                              uint64_t Percent) {
  std::vector<Group> Groups;
  while (!Cases.empty()) {
    size_t Length = 1;
    SmallPtrSet<BasicBlock *, 4> Targets{Cases[0].Target};
    for (size_t Count = 2; Count <= Cases.size(); ++Count) {
      const Case &Last = Cases[Count - 1];
      uint64_t Span =
          (Last.Value->getValue() - Cases[0].Value->getValue()).getZExtValue();
      if (Span >=
          std::max<uint64_t>(Cases.size() * 100 / Percent, BitTestWidth))
        break;
      if (Targets.size() <= MostBitTests)
        Targets.insert(Last.Target);
      bool IsRange = Span < Count && Targets.size() == 1;
      bool IsTable = Count >= LeastTableCases && Span < Count * 100 / Percent;
      bool IsBitTest = Span < BitTestWidth && Targets.size() <= MostBitTests &&
                       Count > Targets.size() + 1;
      if (IsRange || IsTable || IsBitTest)
        Length = Count;
      else if (Span >= std::max<uint64_t>(Count, BitTestWidth))
        // Only a table is left, and none with fewer cases can be dense enough.
        Count = std::max<uint64_t>(Count, Span * Percent / 100);
    }
    Groups.push_back(Cases.take_front(Length));
    Cases = Cases.drop_front(Length);
  }
  return Groups;
}

void buildTree(SwitchInst &Whole, ArrayRef<Group> Groups, BasicBlock *Block) {
  IRBuilder<> Builder(Block);
  Builder.SetCurrentDebugLocation(Whole.getDebugLoc());
  if (Groups.size() <= MostLeafTests) {
    SwitchInst *Leaf =
        Builder.CreateSwitch(Whole.getCondition(), Whole.getDefaultDest());
    for (Group Cases : Groups)
      for (const Case &One : Cases)
        Leaf->addCase(One.Value, One.Target);
    for (BasicBlock *Target : successors(Block))
      for (PHINode &Phi : Target->phis())
        Phi.addIncoming(Phi.getIncomingValueForBlock(Whole.getParent()), Block);
    return;
  }
  auto NewBlock = [&] {
    return BasicBlock::Create(Block->getContext(), "", Block->getParent(),
                              Block->getNextNode());
  };
  // Each case is taken to be as likely as any other.
  const Case *First = Groups.front().begin(),
             *Half = First + (Groups.back().end() - First) / 2;
  size_t Middle = 1;
  while (Middle + 1 < Groups.size() &&
         Groups[Middle].begin() + Groups[Middle].size() / 2 < Half)
    ++Middle;
  BasicBlock *Above = NewBlock(), *Below = NewBlock();
  Builder.CreateCondBr(
      Builder.CreateICmpSLT(Whole.getCondition(), Groups[Middle][0].Value),
      Below, Above);
  buildTree(Whole, Groups.take_front(Middle), Below);
  buildTree(Whole, Groups.drop_front(Middle), Above);
}

bool split(SwitchInst &Switch, size_t LeastTableCases) {
  BasicBlock *Head = Switch.getParent();
  Function *F = Head->getParent();
  // With weights the back end shapes its tree by them.
  if (Switch.getCondition()->getType()->getIntegerBitWidth() > 64 ||
      Switch.hasMetadata(LLVMContext::MD_prof))
    return false;
  std::vector<Case> Cases;
  for (auto &One : Switch.cases())
    Cases.push_back({One.getCaseValue(), One.getCaseSuccessor()});
  llvm::sort(Cases, [](const Case &A, const Case &B) {
    return A.Value->getValue().slt(B.Value->getValue());
  });
  auto Groups =
      groupCases(Cases, LeastTableCases,
                 F->hasOptSize() ? SmallCodeTablePercent : TablePercent);
  if (Groups.size() <= MostLeafTests)
    return false;

  auto *Root = BasicBlock::Create(F->getContext(), "", F, Head->getNextNode());
  buildTree(Switch, Groups, Root);
  for (BasicBlock *Target : successors(Head))
    for (PHINode &Phi : Target->phis())
      Phi.removeIncomingValue(Head, false);
  IRBuilder<>(&Switch).CreateBr(Root);
  Switch.eraseFromParent();
  return true;
}

} // namespace

bool splitSwitches(Function &F, Isa Target) {
  // There the back end tests one case after another, which counters can follow.
  if (F.hasOptNone() || F.hasMinSize())
    return false;
  SmallVector<SwitchInst *, 8> Switches;
  for (BasicBlock &Block : F)
    if (auto *Switch = dyn_cast<SwitchInst>(Block.getTerminator()))
      Switches.push_back(Switch);
  bool Changed = false;
  for (SwitchInst *Switch : Switches)
    Changed |= split(*Switch, leastTableCases(F, Target));
  return Changed;
}

} // namespace greencc
