// Functions' names, cut so that their own part shows at any width.
// greencc/base/names.py fits a few names to a terminal; this must do all of a large program at once.

const NAME_NOISE = /\[abi:[^\]]*\]|\b(?:__cxx11|__1)::|\(anonymous namespace\)::| \[clone \.(?!cold)[^\]]*\]/g;
const NAME_PUNCTUATION = /operator(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)|->|[<>()]/g;
const UNNAMED_SCOPE = /^(?:\{|\$_|'lambda|'unnamed)/;
const LONGEST_LABEL = 40;

/** A name with `…` for what is in its outermost brackets. */
function withoutArguments(name) {
  let [text, from, depth] = ["", 0, 0];
  NAME_PUNCTUATION.lastIndex = 0;
  for (let found; (found = NAME_PUNCTUATION.exec(name)); ) {
    const [mark, at] = [found[0], found.index];
    if (mark === "<" || mark === "(") {
      if (depth++) continue;
      text += name.slice(from, at + 1);
      from = at + 1;
    } else if ((mark === ">" || mark === ")") && depth && !--depth) {
      if (at > from) text += "…";
      from = at;
    }
  }
  return text + name.slice(from);
}

/**
 * `own` is the function's own name, and `scope` the innermost of what it is in. Together they are
 * its `label`. `qualified` has every scope. None of these has arguments or a return type.
 */
function outline(name) {
  if (!/[<(:]/.test(name) || /^[[/]/.test(name)) return { scope: "", own: name, label: name, qualified: name };
  const qualified = withoutArguments(name.replace(NAME_NOISE, ""))
    .replace(/(?<!operator)\(…?\)(?: const| volatile| &&?)*/g, "")
    .replace(/^(?:(?!operator).)* (?=\S*(?:operator.*)?<…>$)/, "") || name;
  const scopes = qualified.split(/(?<!operator .*)::/);
  let own = scopes.pop();
  // A lambda goes by the function that holds it.
  while (scopes.length && (UNNAMED_SCOPE.test(own) || UNNAMED_SCOPE.test(scopes.at(-1)))) own = `${scopes.pop()}::${own}`;
  let scope = scopes.length ? `${scopes.pop()}::` : "";
  while (scopes.length && scopes.at(-1).length + scope.length + own.length < LONGEST_LABEL) scope = `${scopes.pop()}::${scope}`;
  return { scope, own, label: scope + own, qualified };
}

/** An element for an outline. Where room is short, the scope gives way first, and then the hint. */
function nameElement({ scope, own }, hint = "") {
  const parts = [element("span", "scope", element("bdi", "", scope)), element("span", "own", own)];
  return element("span", "named", ...parts, hint && element("span", "apart", ` ${hint}`));
}

/** The most of a label that fits a width on a canvas. Scopes go before any of its own name does. */
function fitted(context, label, room) {
  const size = (text) => context.measureText(text).width;
  if (size(label) > room) label = label.replaceAll("<…>", "");
  while (size(label) > room && /^[^:( ]*::(?![{$<'])/.test(label)) label = label.replace(/^[^:]*::/, "");
  let text = label;
  for (let keep = Math.floor((label.length * room) / size(label)); keep > 0 && size(text) > room; keep--) {
    text = `${label.slice(0, keep)}…`;
  }
  return size(text) > room ? "" : text;
}
