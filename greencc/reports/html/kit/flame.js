// A flame graph of any tree, callers above callees. It keeps no state of the page's.

const FRAME_HEIGHT = 20;
const MOST_FLAME_ROWS = 200; // below the zoomed frame; a canvas cannot be of any height
const ANCESTOR_ROWS = 2;
const LEAST_FRAME_WIDTH = 1.5;
const LEAST_PARENT_WIDTH = 6; // or hairlines would decide the height

/** Each node's first child and next sibling, or 0. Node 0 is the root. */
function childLinks(parent) {
  const [firstChild, nextSibling] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = parent.length - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return { firstChild, nextSibling };
}

class FlameGraph {
  /**
   * It draws in `box`, an element of class "flame". `caller` has:
   *   label(node), figure(node)  the texts at a frame's left and right
   *   palette                    names of the style sheet's colours
   *   colour(node, palette)      a frame's fill, given those colours by name
   *   tooltip(node)              a list of lines
   *   enter(node)                called on a click or Enter
   *   leave()                    called on Escape
   */
  constructor(box, caller) {
    const canvas = Object.assign(element("canvas"), { tabIndex: 0, role: "application" });
    canvas.ariaLabel = "Flame graph. Arrows move, Enter zooms in, Escape zooms out.";
    box.append(canvas);
    Object.assign(this, { box, canvas, caller, tree: null, zoom: 0, cursor: 0, boxes: [] });
    const at = ({ offsetX: x, offsetY: y }) =>
      this.boxes.find((drawn) => drawn.row === Math.floor(y / FRAME_HEIGHT) && x >= drawn.x && x < drawn.x + drawn.width);
    canvas.onpointermove = (event) => showTip(at(event) && this.lines(at(event)), event.clientX, event.clientY);
    canvas.onpointerleave = () => showTip();
    canvas.onclick = (event) => at(event) && caller.enter(at(event).node);
    canvas.onfocus = canvas.onblur = () => this.draw();
    const sibling = (step) => {
      const all = this.cursor ? this.children(this.tree.parent[this.cursor]) : [];
      this.move(all[all.indexOf(this.cursor) + step]);
    };
    onKeys(canvas, {
      ArrowUp: () => this.move(this.tree.parent[this.cursor]),
      ArrowDown: () => this.move(this.children(this.cursor)[0]),
      ArrowLeft: () => sibling(-1),
      ArrowRight: () => sibling(1),
      Enter: () => caller.enter(this.cursor),
      Escape: () => caller.leave(),
    });
    onRepaint(box, () => this.tree && this.draw());
  }

  /**
   * `tree` has two columns by node: `parent`, and `weight`, which includes the children's. Node 0
   * is the root, whose parent is -1, and a parent precedes its children.
   * `zoom` is the node that fills the width. `matches(node)` marks what a search found, and dims
   * the rest. `chosen(node)` outlines a frame.
   */
  show(tree, { zoom = 0, matches = null, chosen = null } = {}) {
    if (tree.parent !== this.tree?.parent) Object.assign(this, childLinks(tree.parent));
    if (tree.weight !== this.tree?.weight) this.sorted = new Map();
    if (zoom !== this.zoom) [this.cursor, this.box.scrollTop] = [zoom, 0];
    Object.assign(this, { tree, zoom, matches, chosen });
    this.draw();
  }

  /** Scrolls to the widest frame that is chosen. */
  reveal() {
    const found = this.boxes.filter((box) => !box.tiny && this.chosen?.(box.node));
    if (found.length) this.scrollTo(found.reduce((a, b) => (b.width > a.width ? b : a)));
  }

  /** Those that have any weight, heaviest first. */
  children(node) {
    if (!this.sorted.has(node)) {
      const [found, { weight }] = [[], this.tree];
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) if (weight[child] > 0) found.push(child);
      this.sorted.set(node, found.sort((a, b) => weight[b] - weight[a]));
    }
    return this.sorted.get(node);
  }

  lines({ node, tiny }) {
    return tiny ? [`${counted(tiny.length, "frame")} too narrow to draw`] : this.caller.tooltip(node);
  }

  boxOf(node) {
    return this.boxes.find((box) => (box.tiny ? box.tiny.includes(node) : box.node === node));
  }

  move(node) {
    const box = this.boxOf(node);
    if (!box) return;
    this.cursor = node;
    this.scrollTo(box);
    this.draw();
  }

  scrollTo({ row }) {
    const top = row * FRAME_HEIGHT;
    this.box.scrollTop = clamp(this.box.scrollTop, top + FRAME_HEIGHT - this.box.clientHeight, top);
  }

  /** Children too narrow to see come last, and share one box that leads to their parent. */
  layOut(width) {
    const { parent, weight } = this.tree;
    const scale = width / (weight[this.zoom] || 1);
    const above = [];
    for (let node = parent[this.zoom]; node >= 0 && above.length < ANCESTOR_ROWS; node = parent[node]) above.unshift(node);
    const boxes = [{ node: this.zoom, row: above.length, x: 0, width }];
    for (const { node, row, x: left, width: span, tiny } of boxes) {
      if (tiny || span < LEAST_PARENT_WIDTH || row >= MOST_FLAME_ROWS) continue;
      let [x, rest] = [left, null];
      for (const child of this.children(node)) {
        const size = weight[child] * scale;
        if (size >= LEAST_FRAME_WIDTH) boxes.push({ node: child, row: row + 1, x, width: size });
        else {
          if (!rest) boxes.push((rest = { node, row: row + 1, x, width: 0, tiny: [] }));
          rest.width += size;
          rest.tiny.push(child);
        }
        x += size;
      }
    }
    return [...boxes, ...above.map((node, row) => ({ node, row, x: 0, width, above: true }))];
  }

  draw() {
    const { canvas, caller, matches, chosen } = this;
    // The height comes first, since a scroll bar may take some of the width.
    const rows = this.layOut(canvas.clientWidth).reduce((most, box) => Math.max(most, box.row + 1), 3);
    canvas.style.height = `${rows * FRAME_HEIGHT}px`;
    this.boxes = this.layOut(canvas.clientWidth);
    if (!this.boxOf(this.cursor)) this.cursor = this.zoom;
    const context = pen(canvas);
    const palette = colours("ink", "other", "violet", "panel", "green", ...caller.palette);
    const outlined = ({ x, row, width }, colour, dashes) => {
      Object.assign(context, { globalAlpha: 1, strokeStyle: colour, lineWidth: 2 }).setLineDash(dashes);
      context.strokeRect(x + 1, row * FRAME_HEIGHT + 1, Math.max(width - 3, 1), FRAME_HEIGHT - 3);
    };
    for (const box of this.boxes) {
      const { node, x, width, tiny } = box;
      const matched = matches && (tiny ?? [node]).some(matches);
      context.globalAlpha = !matched && (box.above || matches) ? 0.5 : 1;
      context.fillStyle = matched ? palette.violet : tiny ? palette.other : caller.colour(node, palette);
      context.beginPath();
      context.roundRect(x, box.row * FRAME_HEIGHT, Math.max(width - 1, 0), FRAME_HEIGHT - 1, 3);
      context.fill();
      context.fillStyle = matched ? palette.panel : palette.ink;
      if (!tiny && width > 30) this.write(context, box);
      if (chosen && (tiny ?? [node]).some(chosen)) outlined(box, palette.green, []);
    }
    if (!canvas.matches(":focus-visible")) return showTip();
    const [box, { left, top }] = [this.boxOf(this.cursor), canvas.getBoundingClientRect()];
    outlined(box, palette.ink, [4, 2]);
    showTip(caller.tooltip(this.cursor), left + box.x, top + (box.row + 0.5) * FRAME_HEIGHT);
  }

  write(context, { node, x, row, width }) {
    const [room, middle] = [width - 12, (row + 0.5) * FRAME_HEIGHT];
    const [label, figure] = [fitted(context, this.caller.label(node), room), this.caller.figure(node)];
    const size = (text) => context.measureText(text).width;
    context.fillText(label, x + 6, middle);
    if (label && size(label) + size(figure) + 14 < room) context.fillText(figure, x + width - 7 - size(figure), middle);
  }
}
