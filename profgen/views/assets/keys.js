// The keyboard. One box of the chart is a tab stop, and the arrow keys move it.

let focusedNode = ROOT;

const boxOf = (node) => byId("chart").querySelector(`.cell[data-node="${node}"]`);

function makeTabStop(box) {
  byId("chart").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  box.tabIndex = 0;
  focusedNode = Number(box.dataset.node);
}

// Boxes are drawn row by row, from the left.
function boxBeside(box, step) {
  const row = [...byId("chart").querySelectorAll(".cell")].filter((other) => other.style.top === box.style.top);
  return row[row.indexOf(box) + step] ?? box;
}

// Moves to a node. If it has no box, the chart first zooms to `top`.
function moveTo(node, top) {
  if (!boxOf(node)) zoomTo(top);
  if (!boxOf(node)) zoomTo(node);
  boxOf(node).focus();
}

const CHART_KEYS = {
  ArrowLeft: (node) => boxBeside(boxOf(node), -1).focus(),
  ArrowRight: (node) => boxBeside(boxOf(node), 1).focus(),
  ArrowUp: (node) => moveTo(tree.parent[node], tree.parent[node]),
  ArrowDown: (node) => moveTo(children[node][0] ?? node, node),
  Enter: zoomTo,
  " ": zoomTo,
  Home: () => moveTo(ROOT, ROOT),
};

const PAGE_KEYS = {
  Escape: () => zoomTo(tree.parent[view.zoom]),
  "/": () => byId("search").focus(),
};

function setUpKeys() {
  byId("chart").addEventListener("focusin", ({ target }) => {
    makeTabStop(target);
    const { left, bottom } = target.getBoundingClientRect();
    if (target.matches(":focus-visible")) showTooltip(target, left, bottom - 12);
  });
  byId("chart").addEventListener("focusout", hideTooltip);
  addEventListener("keydown", (event) => {
    if (event.target === byId("search") || event.altKey || event.ctrlKey || event.metaKey) return;
    const action = (event.target.matches(".cell") && CHART_KEYS[event.key]) || PAGE_KEYS[event.key];
    if (!action) return;
    event.preventDefault();
    action(focusedNode);
  });
}
