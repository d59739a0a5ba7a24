// The call tree, callers above callees. A frame's width is its joules with those of its callees.

const FRAME_HEIGHT = 22;
const MOST_FLAME_ROWS = 200; // below the zoomed frame; a canvas cannot be of any height
const ANCESTOR_ROWS = 8;
const LEAST_PARENT_WIDTH = 6; // or hairlines would decide the height

class FlameGraph {
  /** `nodes` are in preorder, costliest child first. `choose` is given a function. */
  constructor(canvas, nodes, choose) {
    Object.assign(this, { canvas, nodes, choose, focus: 0, cursor: 0, matches: null, boxes: [] });
    this.link();
    const at = ({ offsetX: x, offsetY: y }) =>
      this.boxes.find((box) => box.row === Math.floor(y / FRAME_HEIGHT) && x >= box.x && x < box.x + box.width);
    canvas.onpointermove = (event) => this.describe(at(event)?.node ?? this.cursor);
    canvas.onpointerleave = () => this.describe(this.cursor);
    canvas.onclick = (event) => at(event) && this.enter(at(event).node);
    canvas.onfocus = canvas.onblur = () => this.draw();
    byId("unzoom").onclick = () => this.zoom(0);
    const children = (node) => indexes(this.parent, (other) => this.parent[other] === node);
    const sibling = (step) => {
      const all = children(this.parent[this.cursor]);
      this.move(all[all.indexOf(this.cursor) + step]);
    };
    onKeys(canvas, {
      ArrowUp: () => this.move(this.parent[this.cursor]),
      ArrowDown: () => this.move(children(this.cursor)[0]),
      ArrowLeft: () => sibling(-1),
      ArrowRight: () => sibling(1),
      Enter: () => this.enter(this.cursor),
      Escape: () => this.zoom(0),
    });
    new ResizeObserver(() => this.drawnWidth !== canvas.clientWidth && requestAnimationFrame(() => this.draw()))
      .observe(canvas.parentElement);
    this.zoom(0);
  }

  /** Each node's parent, the end of its subtree, and the joules to its left within its parent. */
  link() {
    const { depth, joules } = this.nodes;
    this.parent = new Int32Array(depth.length).fill(-1);
    this.end = new Int32Array(depth.length).fill(depth.length);
    this.start = new Float64Array(depth.length);
    const used = new Float64Array(depth.length);
    const open = [0];
    for (let node = 1; node < depth.length; node++) {
      while (open.length > depth[node]) this.end[open.pop()] = node;
      const parent = (this.parent[node] = open.at(-1));
      this.start[node] = used[parent];
      used[parent] += joules[node];
      open.push(node);
    }
  }

  enter(node) {
    this.zoom(node);
    if (node) this.choose(this.nodes.function[node]);
  }

  zoom(node) {
    this.focus = this.cursor = node;
    byId("unzoom").disabled = !node;
    this.canvas.parentElement.scrollTop = 0;
    this.describe(node);
    this.draw();
  }

  move(node) {
    if (!(node >= 0)) return;
    this.cursor = node;
    const box = this.boxes.find((drawn) => drawn.node === node);
    if (!box) return this.zoom(node);
    const port = this.canvas.parentElement;
    const top = box.row * FRAME_HEIGHT;
    port.scrollTop = clamp(port.scrollTop, top + FRAME_HEIGHT - port.clientHeight, top);
    this.describe(node);
    this.draw();
  }

  describe(node) {
    const { function: ids, joules, own } = this.nodes;
    byId("flame-status").textContent = node
      ? `${energy(joules[node])}, self ${quantity(own[node], "J")} · ${functionName(ids[node])}`
      : "Click a frame to zoom in and see its code.";
  }

  /** `test` is given a text's number. A match inside a match is not added again. */
  search(test) {
    const { function: ids, joules } = this.nodes;
    this.matches = test && ids.map((id) => id !== null && (test(functions.name[id]) || test(functions.place[id])));
    let matched = 0;
    for (let node = 0; test && node < ids.length; node = this.matches[node] ? this.end[node] : node + 1) {
      if (this.matches[node]) matched += joules[node];
    }
    byId("matched").textContent = test ? `Matches: ${energy(matched)}` : "";
    this.draw();
  }

  /** Children too narrow to see come last, and share one box that stands for their parent. */
  layOut(width) {
    const { depth, joules } = this.nodes;
    const scale = width / (joules[this.focus] || 1);
    const top = Math.min(depth[this.focus], ANCESTOR_ROWS);
    const boxes = [{ node: this.focus, row: top, x: 0, width }];
    for (const { node, row, x, width: span, tiny } of boxes) {
      if (tiny || span < LEAST_PARENT_WIDTH || row >= MOST_FLAME_ROWS) continue;
      let rest = null;
      for (let child = node + 1; child < this.end[node]; child = this.end[child]) {
        const place = { row: row + 1, x: x + this.start[child] * scale };
        const size = joules[child] * scale;
        if (size >= 1.5) boxes.push({ node: child, width: size, ...place });
        else (rest ??= { node, tiny: true, width: 0, ...place }).width += size;
      }
      if (rest?.width >= 1.5) boxes.push(rest);
    }
    for (let node = this.focus, row = top; row--; ) {
      node = this.parent[node];
      boxes.push({ node, row, x: 0, width, above: true });
    }
    return boxes;
  }

  draw() {
    const { canvas, nodes } = this;
    this.boxes = this.layOut((this.drawnWidth = canvas.clientWidth));
    const rows = this.boxes.reduce((most, box) => Math.max(most, box.row + 1), 3);
    canvas.style.height = `${rows * FRAME_HEIGHT}px`;
    const context = pen(canvas);
    const colour = colours("ink", "cool", "hot", "library", "other", "violet", "panel");
    for (const box of this.boxes) {
      const { node, x, width, tiny } = box;
      const id = nodes.function[node];
      const y = box.row * FRAME_HEIGHT;
      const matched = !tiny && this.matches?.[node];
      context.globalAlpha = !matched && (box.above || this.matches) ? 0.5 : 1;
      context.fillStyle = matched ? colour.violet : this.fill(box, colour);
      context.beginPath();
      context.roundRect(x, y, width - 1, FRAME_HEIGHT - 1, 3);
      context.fill();
      context.fillStyle = matched ? colour.panel : colour.ink;
      if (!tiny && width > 30) {
        this.label(context, node ? shortName(id) : "Program", nodes.joules[node], x, y, width);
      }
      if (!tiny && node === this.cursor && canvas.matches(":focus-visible")) {
        Object.assign(context, { globalAlpha: 1, strokeStyle: colour.ink, lineWidth: 2 });
        context.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), FRAME_HEIGHT - 3);
      }
    }
  }

  fill({ node, tiny }, colour) {
    const id = this.nodes.function[node];
    if (tiny || id === null || functionName(id).startsWith("[")) return colour.other;
    if (!functions.user[id]) return colour.library;
    const heat = Math.round(100 * Math.sqrt(clamp(this.nodes.own[node] / data.joules, 0, 0.5) * 2));
    return `color-mix(in srgb, ${colour.hot} ${heat}%, ${colour.cool})`;
  }

  label(context, name, joules, x, y, width) {
    const room = width - 12;
    const size = (text) => context.measureText(text).width;
    // Brackets and scopes go before any of the function's own name does.
    if (size(name) > room) name = name.replace(/(?<!operator)\([^()]*\)( const)?$/, "") || name;
    while (size(name) > room && /^[^:(]*::(?![{$<'])/.test(name)) name = name.replace(/^[^:]*::/, "");
    let text = name;
    for (let keep = Math.floor((name.length * room) / size(name)); keep && size(text) > room; keep--) {
      text = `${name.slice(0, keep)}…`;
    }
    if (size(text) > room) return;
    context.fillText(text, x + 6, y + FRAME_HEIGHT / 2);
    const figure = quantity(joules, "J");
    if (size(text) + size(figure) + 14 < room) {
      context.fillText(figure, x + width - 7 - size(figure), y + FRAME_HEIGHT / 2);
    }
  }
}
