// Light or dark: the system's, until the reader chooses. It runs before the data is read.
// The document gets a "themechange" event, on which a canvas draws again.
{
  const KEY = "greencc-theme";
  const { dataset } = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const storage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null; // a browser may refuse storage, and the choice then lasts until a reload
    }
  };
  const stored = storage((store) => store.getItem(KEY));
  if (stored === "light" || stored === "dark") dataset.theme = stored;
  prefersDark.onchange = () => document.dispatchEvent(new Event("themechange"));
  document.getElementById("theme").onclick = () => {
    const dark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
    dataset.theme = dark ? "light" : "dark";
    storage((store) => store.setItem(KEY, dataset.theme));
    prefersDark.onchange();
  };
}
