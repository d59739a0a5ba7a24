// A list of any length. Only the rows in sight exist as elements.

const ROW_HEIGHT = 22;
const SPARE_ROWS = 6;

class List {
  /**
   * It fills `box`, an element of class "list" whose `--columns` are a grid's. `render` makes the
   * element of an item. `activate(item, event)` is called on a click, Enter or Space.
   */
  constructor(box, render, activate) {
    Object.assign(this, { box, render, activate, items: [], cursor: -1 });
    this.head = element("div", "row head");
    this.head.role = "row";
    this.body = element("div", "rows");
    this.body.role = "rowgroup";
    box.append(this.head, this.body);
    box.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(box);
    const page = () => Math.floor(box.clientHeight / ROW_HEIGHT) - 2;
    const choose = (event) => this.cursor >= 0 && activate(this.items[this.cursor], event);
    onKeys(box, {
      ArrowDown: () => this.move(this.cursor + 1),
      ArrowUp: () => this.move(this.cursor - 1),
      PageDown: () => this.move(this.cursor + page()),
      PageUp: () => this.move(this.cursor - page()),
      Home: () => this.move(0),
      End: () => this.move(Infinity),
      Enter: choose,
      " ": choose,
    });
    this.body.onclick = (event) => {
      const row = event.target.closest(".row");
      // The end of a drag that selects text is a click too.
      if (!row || (!getSelection().isCollapsed && box.contains(getSelection().anchorNode))) return;
      this.move(row.ariaRowIndex - 2);
      choose(event);
    };
  }

  setHeadings(cells) {
    for (const cell of cells) cell.role = "columnheader";
    this.head.replaceChildren(...cells);
  }

  /** With a cursor, its row is brought into sight; without one, the list stays where it is. */
  setItems(items, cursor) {
    this.items = items;
    this.box.ariaRowCount = items.length + 1;
    this.body.style.height = `${items.length * ROW_HEIGHT}px`;
    if (cursor !== undefined) {
      this.cursor = cursor;
      const [top, { scrollTop, clientHeight }] = [cursor * ROW_HEIGHT, this.box];
      const inSight = top >= scrollTop && top + 2 * ROW_HEIGHT <= scrollTop + clientHeight;
      if (!inSight) this.box.scrollTop = top - Math.floor(clientHeight / ROW_HEIGHT / 3) * ROW_HEIGHT;
    }
    this.cursor = Math.min(this.cursor, items.length - 1);
    this.draw(true);
  }

  move(to) {
    if (!this.items.length) return;
    this.cursor = clamp(to, 0, this.items.length - 1);
    const top = this.cursor * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.box.clientHeight;
    this.box.scrollTop = clamp(this.box.scrollTop, least, top);
    this.draw(true);
  }

  draw(changed = false) {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const end = Math.min(first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS, this.items.length);
    if (!changed && first === this.first && end === this.end) return;
    Object.assign(this, { first, end });
    const rows = Array.from(this.items.slice(first, end), (item, offset) => {
      const row = this.render(item);
      const index = first + offset;
      Object.assign(row, { role: "row", id: `${this.box.id}-${index}`, ariaRowIndex: index + 2 });
      row.ariaSelected = index === this.cursor;
      row.style.top = `${index * ROW_HEIGHT}px`;
      for (const cell of row.children) cell.role = "gridcell";
      return row;
    });
    this.body.replaceChildren(...rows);
    this.box.setAttribute("aria-activedescendant", `${this.box.id}-${this.cursor}`);
  }
}
