// Joins the parts of the page.

const code = new CodePane();
const flame = new FlameGraph(byId("flame"), data.flame, (id) => code.show(id));
const power = byId("power") && new PowerChart(byId("power"), data.power);
const tables = new Tables(data.tables, data.firstTable, (id, file, line) => {
  code.show(id, file, line);
  byId("code-pane").scrollIntoView({ block: "nearest" });
});

for (const link of document.querySelectorAll("#findings button")) {
  const file = files.findIndex(({ name }) => name === link.dataset.file);
  link.onclick = () => {
    const place = file < 0 ? [] : [file, Number(link.dataset.line) || null];
    code.show(Number(link.dataset.function), ...place);
    byId("code-pane").scrollIntoView({ block: "nearest" });
  };
}

byId("search").oninput = (event) => {
  const sought = event.target.value.trim();
  const pattern = new RegExp(sought.replace(/[^\w ]/g, "\\$&"), "i");
  const found = sought && texts.map((text) => pattern.test(text));
  const test = found ? (text) => found[text] : null;
  flame.search(test);
  tables.search(test);
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => {
  flame.draw();
  power?.draw();
};
byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = dark ? "light" : "dark";
  prefersDark.onchange();
};
