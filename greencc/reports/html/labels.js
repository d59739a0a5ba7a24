// What the page calls each function, file and line, and what a search finds among those names.
// A name has the parts of an outline, a `hint` that tells it from those alike, and the `whole`.

const MOST_HINT_WORDS = 3;

/** The shortest end of each path that no other has. */
function shortestEnds(paths) {
  const ends = [];
  for (let [open, depth] = [indexes(paths), 1]; open.length; depth++) {
    for (const n of open) ends[n] = paths[n].split("/").slice(-depth).join("/");
    open = [...grouped(open, (n) => ends[n]).values()].filter((alike) => alike.length > 1).flat().filter((n) => ends[n] !== paths[n]);
  }
  return ends;
}

/** For each of some names, the first words in which it differs from the others. */
function differences(names) {
  const words = names.map((name) => name.replace(NAME_NOISE, "").match(/[\w$#:]+|[^\s\w]/g) ?? []);
  const found = names.map(() => []);
  const pending = [[indexes(names), 0]];
  for (let [members, at] of pending) {
    const first = words[members[0]];
    while (at < first.length && members.every((n) => words[n][at] === first[at])) at++;
    for (const [word, alike] of grouped(members, (n) => words[n][at])) {
      if (/[\w&*]/.test(word ?? "")) for (const n of alike) found[n].push(word.replace(/^.*::(?=.)/, ""));
      if (word && alike.length > 1 && found[alike[0]].length < MOST_HINT_WORDS) pending.push([alike, at + 1]);
    }
  }
  return found.map((its) => its.join(" "));
}

class Labels {
  constructor(data) {
    this.data = data;
    const { codes, values } = data.functions.name;
    this.names = Array.from(codes, (code) => Object.assign(outline(values[code]), { whole: values[code] }));
    this.alike = grouped(indexes(codes), (id) => this.names[id].label);
    this.files = shortestEnds(data.files.path);
  }

  function(id) {
    const name = this.names[id];
    if (name.hint === undefined) {
      const alike = this.alike.get(name.label);
      if (alike.length > 1) this.tellApart(alike);
      else name.hint = "";
    }
    return name;
  }

  /** By their files where those suffice, or else by their arguments, and then by where they are. */
  tellApart(ids) {
    const { functions, places, objects } = this.data;
    const fileOf = (id) => this.files[places.file[functions.place[id]]] ?? objects[functions.object[id]] ?? "";
    const byFile = new Set(ids.map(fileOf)).size === ids.length;
    const hints = byFile ? ids.map(fileOf) : differences(ids.map((id) => this.names[id].whole));
    for (const alike of grouped(indexes(ids), (n) => hints[n]).values()) {
      const apart = new Set(alike.map((n) => fileOf(ids[n]))).size === alike.length;
      for (const n of alike) {
        const where = alike.length < 2 ? "" : apart ? fileOf(ids[n]) : `at ${hex(functions.address[ids[n]])}`;
        Object.assign(this.names[ids[n]], { hint: `${hints[n]} ${where}`.trim(), byFile });
      }
    }
  }

  /** A function's label and hint as one text. */
  text(id) {
    const { label, hint } = this.function(id);
    return `${label} ${hint}`.trim();
  }

  /** The file and line of a function, or its object. */
  where(id) {
    const { functions, places, files, objects } = this.data;
    const place = functions.place[id];
    return place === NONE || files.standsIn[places.file[place]] ? objects[functions.object[id]] ?? "" : this.place(place).whole;
  }

  file(file, line = 0) {
    const end = line ? `:${line}` : "";
    const [label, whole] = [this.files[file] + end, this.data.files.path[file] + end];
    const own = label.slice(label.lastIndexOf("/") + 1);
    return { scope: label.slice(0, -own.length), own, label, whole, qualified: whole, hint: "" };
  }

  place(place) {
    return this.file(this.data.places.file[place], this.data.places.line[place]);
  }

  /** A thread may go by the function that it started in. A name that the program gave stays as it is. */
  choice({ label, isFunction }) {
    return isFunction ? { ...outline(label), whole: label, hint: "" } : this.plain(label || "?");
  }

  plain(text) {
    return { scope: "", own: text, label: text, whole: text, qualified: text, hint: "" };
  }

  /** What a name in brackets stands for, or "". */
  meaning({ whole }) {
    const { meanings } = this.data;
    if (whole.startsWith("[unknown 0x")) return "A function of a stripped file, by its address.";
    return Object.hasOwn(meanings, whole) ? meanings[whole] : "";
  }

  element(name) {
    const title = [name.whole, this.meaning(name)].filter(Boolean).join("\n");
    return Object.assign(nameElement(name, name.hint), { title });
  }
}

const searchable = (text) => text.toLowerCase().replace(/<(?:…|\.\.\.)?>/g, "");

/**
 * A test of a name, or null for an empty search. It finds only what the page shows, unless the
 * search itself has what is hidden: scopes or folders, or a bracket that starts arguments.
 */
function searchFor(typed) {
  const sought = searchable(typed.trim()).replace(/^…|<?(?:…|\.\.\.)$/g, "");
  if (!sought) return null;
  const [scoped, exact, hinted] = [/::|\//, /[<(]/, / /].map((mark) => mark.test(sought));
  return (name) =>
    (name.searched ??= searchable(name.label)).includes(sought)
    || (hinted && searchable(`${name.label} ${name.hint}`).includes(sought))
    || (scoped && searchable(name.qualified).includes(sought))
    || (exact && name.whole.toLowerCase().includes(sought));
}
