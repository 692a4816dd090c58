// The icicle chart. Only boxes wide enough to see become elements, so the tree may be any size.

const ROW_HEIGHT = 22;
const MAX_ROWS = 100;
const MIN_WIDTH = 2;
const CHARACTER_WIDTH = 6.8;
const TRAIL_LENGTH = 4;

const changeAt = (node) =>
  tree.cumulative[node] / data.total - data.base.cumulative[node] / data.base.total;

function colorAt(node) {
  if (node === ROOT) return "#d9d6cf";
  if (data.base) {
    const relative = changeAt(node) / (tree.cumulative[node] / data.total);
    const strength = Math.min(1, 2 * Math.abs(relative));
    return `hsl(${relative > 0 ? 8 : 210} ${15 + 70 * strength}% ${89 - 19 * strength}%)`;
  }
  // A function has the same shade everywhere.
  const shade = (tree.function[node] * 0.618) % 1;
  return tree.preinlined[node]
    ? `hsl(${150 + 35 * shade} 42% ${80 - 9 * shade}%)`
    : `hsl(${18 + 26 * shade} 90% ${73 + 5 * shade}%)`;
}

function cellAt(node, left, width, row) {
  const label = width > 24 ? tail(nameAt(node), (width - 8) / CHARACTER_WIDTH) : "";
  const cell = element("div", "cell", label);
  cell.dataset.node = node;
  cell.classList.toggle("selected", functionAt(node) === state.selected && width > 5);
  if (state.matches) {
    cell.classList.toggle("match", state.matches[tree.function[node]] === true);
    cell.classList.toggle("leads", state.leads[node] === 1);
  }
  cell.style.background = colorAt(node);
  return placed(cell, left, width, row);
}

function placed(box, left, width, row) {
  Object.assign(box.style, { left: `${left}px`, width: `${width}px`, top: `${row * ROW_HEIGHT}px` });
  return box;
}

function drawChart() {
  const chart = byId("chart");
  const scale = chart.clientWidth / tree.cumulative[state.zoom];
  const cells = document.createDocumentFragment();
  const pending = [[state.zoom, 0, 0]];
  let rows = 1;
  for (const [node, left, row] of pending) {
    cells.append(cellAt(node, left, tree.cumulative[node] * scale, row));
    rows = Math.max(rows, row + 1);
    let next = left;
    for (const child of row + 1 < MAX_ROWS ? children[node] : []) {
      const width = tree.cumulative[child] * scale;
      if (width < MIN_WIDTH) break;
      pending.push([child, next, row + 1]);
      next += width;
    }
    // Callees too small to draw must not pass for the caller's own samples.
    const rest = left + (tree.cumulative[node] - tree.self[node]) * scale - next;
    if (rest >= MIN_WIDTH) {
      cells.append(placed(element("div", "rest"), next, rest, row + 1));
      rows = Math.max(rows, row + 2);
    }
  }
  chart.style.height = `${rows * ROW_HEIGHT}px`;
  chart.classList.toggle("searching", state.matches !== null);
  chart.replaceChildren(cells);
}

function drawTrail() {
  const steps = [];
  let node = state.zoom;
  for (; node !== ROOT && steps.length < TRAIL_LENGTH; node = tree.parent[node]) {
    steps.unshift(zoomLink(node, clipped(tail(nameAt(node), 30), 40)));
  }
  if (node !== ROOT) steps.unshift(zoomLink(node, "…"));
  const hint = element("span", "note", "click a box to zoom in");
  byId("trail").replaceChildren(zoomLink(ROOT, "all"), ...(steps.length ? steps : [hint]));
}

const zoomLink = (node, text) => link(text, () => zoomTo(node));

function zoomTo(node) {
  state.zoom = node;
  byId("viewport").scrollTop = 0;
  byId("tooltip").hidden = true;
  drawTrail();
  select(functionAt(node) ?? state.selected);
}

function describe(node) {
  const cumulative = tree.cumulative[node];
  const facts = [`${shareOf(cumulative)} cumulative (${number(cumulative)})`];
  facts.push(`${shareOf(tree.self[node])} self`);
  if (data.base) facts.push(`${signed(changeAt(node))} against the base`);
  if (tree.site[node]) facts.push(`at ${data.probeBased ? "probe" : "offset"} ${tree.site[node]}`);
  if (tree.preinlined[node]) facts.push("pre-inlined");
  const full = functionAt(node)?.full ?? nameAt(node);
  return [
    element("b", "", ...styledName(clipped(nameAt(node), 300))),
    element("p", "", facts.join(" · ")),
    element("p", "signature", full === nameAt(node) ? "" : clipped(full, 400)),
  ];
}

function showTooltip(event) {
  const tooltip = byId("tooltip");
  const node = event.target.dataset.node;
  tooltip.hidden = node === undefined;
  if (tooltip.hidden) return;
  tooltip.replaceChildren(...describe(Number(node)));
  const below = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.min(event.clientX + 8, innerWidth - tooltip.offsetWidth - 24)}px`;
  tooltip.style.top = `${event.clientY + (below ? 18 : -10 - tooltip.offsetHeight)}px`;
}

function setUpChart() {
  const chart = byId("chart");
  chart.addEventListener("click", (event) => {
    if (event.target.dataset.node === undefined) return;
    const node = Number(event.target.dataset.node);
    zoomTo(node === state.zoom ? tree.parent[node] : node);
  });
  chart.addEventListener("mousemove", showTooltip);
  chart.addEventListener("mouseleave", () => { byId("tooltip").hidden = true; });
  addEventListener("resize", drawChart);
  // The height stays as it starts, so that zooming does not move the rest of the page.
  drawChart();
  byId("viewport").style.height = `clamp(${6 * ROW_HEIGHT}px, ${chart.style.height}, 38vh)`;
  const colors = tree.preinlined.includes(1) ? "green: chosen by the pre-inliner" : "";
  byId("legend").textContent = data.base ? "red: grew · blue: shrank" : colors;
}
