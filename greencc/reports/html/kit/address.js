// A page's one state, kept in the fragment of its URL, so that Back, reload and sharing work.

class Address {
  /**
   * `fields` has a reader for each field. That is given the URL's text, or null, and returns the
   * value: anyone may have typed the text, so a reader returns its default for what it cannot use.
   * `show(state, before)` is called at each change; `before` is empty the first time.
   * `blank` is the fragment that is written when every field has its default.
   */
  constructor(fields, show, blank = "") {
    Object.assign(this, { fields, show, blank, state: {} });
    addEventListener("popstate", () => this.read());
  }

  /** Shows what the URL says. Call it once the page is ready. */
  read() {
    const texts = new URLSearchParams(location.hash.slice(1));
    const before = this.state;
    this.state = Object.fromEntries(Object.entries(this.fields).map(([name, read]) => [name, read(texts.get(name))]));
    this.show(this.state, before);
  }

  /** Changes some fields; null is a field's default. With `replace`, Back skips the state that was. */
  go(changes, replace = false) {
    const kept = Object.entries({ ...this.state, ...changes })
      .filter(([name, value]) => value !== null && value !== this.fields[name](null));
    const fragment = new URLSearchParams(kept).toString() || this.blank;
    if (fragment !== location.hash.slice(1)) history[replace ? "replaceState" : "pushState"](null, "", `#${fragment}`);
    this.read();
  }
}

/** Readers for an Address. */
const FIELD = {
  text: (text) => text ?? "",
  oneOf: (choices, usual = choices[0]) => (text) => (choices.includes(text) ? text : usual),
  /** A position in a list of this length. */
  below: (length, usual = null) => (text) => (/^\d+$/.test(text) && Number(text) < length ? Number(text) : usual),
};
