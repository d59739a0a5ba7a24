// A row of tabs. It is one stop of the Tab key, and the arrows move along it.

class Tabs {
  /** `labels` has the text of each tab by its name. `choose` is given a name. */
  constructor(box, labels, choose) {
    const made = Object.entries(labels).map(([name, label]) => [name, Object.assign(button(() => choose(name), label), { role: "tab" })]);
    this.buttons = new Map(made);
    box.append(...this.buttons.values());
    const step = (by) => {
      const usable = [...this.buttons.values()].filter((tab) => !tab.disabled);
      const next = usable.at((usable.indexOf(this.buttons.get(this.chosen)) + by) % usable.length);
      next.click();
      next.focus();
    };
    onKeys(box, { ArrowLeft: () => step(-1), ArrowRight: () => step(1) });
  }

  show(chosen, isUsable = () => true) {
    this.chosen = chosen;
    for (const [name, tab] of this.buttons) {
      Object.assign(tab, { ariaSelected: name === chosen, tabIndex: name === chosen ? 0 : -1, disabled: name !== chosen && !isUsable(name) });
    }
  }
}
