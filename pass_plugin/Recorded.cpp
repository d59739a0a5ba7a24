#include "Recorded.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace greencc {

RecordedRun::RecordedRun(StringRef Path) {
  if (Path.empty())
    return;
  auto Opened = MemoryBuffer::getFile(Path);
  if (!Opened)
    return;
  File = std::move(*Opened);
  for (StringRef Row : split(File->getBuffer(), '\n'))
    if (uint32_t Key; !Row.consumeInteger(16, Key))
      Rows[Key] = Row;
}

std::vector<double> RecordedRun::flows(uint32_t Key, ArrayRef<Arc> Arcs) const {
  auto Found = Rows.find(Key);
  if (Found == Rows.end())
    return {};
  struct Node {
    double Excess = 0;
    /// How many of its arcs are unknown, and the XOR of their numbers.
    size_t Unknown = 0, Last = 0;
  };
  std::vector<Node> Nodes;
  for (size_t Index = 0; Index < Arcs.size(); ++Index)
    for (size_t End : {Arcs[Index].From, Arcs[Index].To}) {
      Nodes.resize(std::max(Nodes.size(), End + 1));
      ++Nodes[End].Unknown;
      Nodes[End].Last ^= Index;
    }
  std::vector<double> Flows(Arcs.size(), -1);
  std::vector<unsigned> Pending;
  auto Settle = [&](size_t Index, double Flow) {
    Flows[Index] = std::max(Flow, 0.0);
    Nodes[Arcs[Index].From].Excess -= Flow;
    Nodes[Arcs[Index].To].Excess += Flow;
    for (unsigned End : {Arcs[Index].From, Arcs[Index].To}) {
      --Nodes[End].Unknown;
      Nodes[End].Last ^= Index;
      Pending.push_back(End);
    }
  };

  StringRef Row = Found->second;
  for (uint64_t Index, Count;
       Row.consume_front(" ") && !Row.consumeInteger(10, Index) &&
       Row.consume_front(":") && !Row.consumeInteger(10, Count);)
    if (Index < Arcs.size() && Flows[Index] < 0)
      Settle(Index, Count);
  for (unsigned Number = 0; Number < Nodes.size(); ++Number)
    Pending.push_back(Number);
  while (!Pending.empty()) {
    unsigned Number = Pending.back();
    Pending.pop_back();
    if (const Node &Leaf = Nodes[Number]; Leaf.Unknown == 1)
      Settle(Leaf.Last,
             Arcs[Leaf.Last].From == Number ? Leaf.Excess : -Leaf.Excess);
  }
  for (double &Flow : Flows)
    Flow = std::max(Flow, 0.0);
  return Flows;
}

} // namespace greencc
