// The shape of the run's stacks, which no choice of a part changes.

/** Node 0 is the root, and a parent precedes its children. */
class Tree {
  constructor(parent) {
    Object.assign(this, { parent, size: parent.length }, childLinks(parent));
  }

  /** Each node's amount with those of the nodes below it. */
  inclusive(own) {
    const sums = Float64Array.from(own);
    for (let node = this.size - 1; node > 0; node--) sums[this.parent[node]] += sums[node];
    return sums;
  }

  walk(root, enter, leave = () => {}) {
    for (let node = root; ; node = this.nextSibling[node]) {
      for (enter(node); this.firstChild[node]; ) enter((node = this.firstChild[node]));
      for (leave(node); node !== root && !this.nextSibling[node]; ) leave((node = this.parent[node]));
      if (node === root) return;
    }
  }

  /** Visits the nodes from `root` down that have a key which none above them has, so recursion counts once. */
  outermost(root, keyOf, keys, visit) {
    const open = new Int32Array(keys + 1);
    const enter = (node) => keyOf(node) !== NONE && !open[keyOf(node)]++ && visit(node, keyOf(node));
    this.walk(root, enter, (node) => keyOf(node) !== NONE && open[keyOf(node)]--);
  }
}

/** The stacks by function alone. With no stacks, every function is outermost. */
class CallTree extends Tree {
  constructor({ frames, functions }) {
    const [hasStacks, size] = [frames.function.length > 0, functions.joules.length];
    const callees = hasStacks ? frames.function : indexes(functions.joules);
    const [parent, owner, edge] = [[NONE], [NONE], [NONE]];
    const [nodes, pairs, edges] = [new Map(), new Map(), { caller: [], callee: [] }];
    const nodeOf = new Int32Array(callees.length);
    callees.forEach((callee, frame) => {
      const above = hasStacks && frames.parent[frame] !== NONE ? nodeOf[frames.parent[frame]] : 0;
      const [key, pair] = [above * size + callee, owner[above] * size + callee];
      if (!nodes.has(key)) {
        nodes.set(key, parent.length);
        if (above && !pairs.has(pair)) {
          pairs.set(pair, edges.caller.length);
          edges.caller.push(owner[above]);
          edges.callee.push(callee);
        }
        parent.push(above);
        owner.push(callee);
        edge.push(above ? pairs.get(pair) : NONE);
      }
      nodeOf[frame] = nodes.get(key);
    });
    super(Int32Array.from(parent));
    Object.assign(this, { hasStacks, nodeOf, function: owner, edge, edges });
  }
}

/** The stacks by frame, which know their lines. A frame's node is its number plus one. */
class FrameTree extends Tree {
  constructor({ frames, places }) {
    super(columnOf(frames.parent.length + 1, (node) => (node ? frames.parent[node - 1] + 1 : NONE), Int32Array));
    /** For each frame, the innermost of the user's lines on its stack. */
    this.nearest = Int32Array.from(frames.place);
    frames.parent.forEach((above, frame) => {
      if (above !== NONE && this.nearest[frame] === NONE) this.nearest[frame] = this.nearest[above];
    });
    /** The frames that a line called, unless that line is also further up their stack. */
    this.called = [];
    const placeOf = (node) => (node ? frames.place[node - 1] : NONE);
    this.outermost(0, placeOf, places.file.length, (node) => {
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) this.called.push(child - 1);
    });
  }
}
