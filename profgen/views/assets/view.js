// What the page shows. It is kept in the address, so reloading, Back and a copied link all work.

const OPENING_VIEW = {
  zoom: ROOT,
  function: 0,
  search: "",
  sort: "self",
  reverse: 0,
  whole: "", // the panel's lists that are not cut short
};
const view = { ...OPENING_VIEW };

// Each is a function that draws a part of the page, and the keys of the view that it depends on.
const parts = [];
const whenChanged = (keys, draw) => parts.push([keys, draw]);

const selected = () => functions[view.function];

function viewInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const index = (key, size) => (/^\d+$/.test(given.get(key)) && given.get(key) < size ? Number(given.get(key)) : 0);
  return {
    zoom: index("zoom", tree.parent.length),
    function: index("function", functions.length),
    search: given.get("search") ?? "",
    sort: COLUMNS.some(([key]) => key === given.get("sort")) ? given.get("sort") : OPENING_VIEW.sort,
    reverse: index("reverse", 2),
    whole: given.get("whole") ?? "",
  };
}

function addressOf(shown) {
  const changed = Object.entries(shown).filter(([key, value]) => value !== OPENING_VIEW[key]);
  return `#${new URLSearchParams(changed)}`;
}

function show(next, { everything = false } = {}) {
  const changed = Object.keys(view).filter((key) => everything || next[key] !== view[key]);
  Object.assign(view, next);
  for (const [keys, draw] of parts) {
    if (keys.some((key) => changed.includes(key))) draw();
  }
}

// Makes a step that Back undoes. With `amend`, it becomes part of the step before.
function go(changes, { amend = false } = {}) {
  const next = { ...view, ...changes };
  if (next.function !== view.function) next.whole = "";
  if (addressOf(next) === addressOf(view)) return;
  if (amend) history.replaceState(history.state, "", addressOf(next));
  else history.pushState({ from: view.function, typed: Boolean(changes.search) }, "", addressOf(next));
  show(next);
}

function zoomTo(node) {
  go({ zoom: node, function: node === ROOT ? view.function : tree.function[node] });
}

// Selects a function, and scrolls to its panel if that is out of sight.
function pick(target) {
  go({ function: target.id });
  const { top } = byId("details").getBoundingClientRect();
  if (top < 0 || top > innerHeight - 150) byId("details").scrollIntoView();
}

function setUpView() {
  addEventListener("popstate", () => show(viewInAddress()));
  show(viewInAddress(), { everything: true });
}
