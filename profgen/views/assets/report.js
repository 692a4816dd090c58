// The function table, the search, the changes, and the start of the page.

const PAGE_ROWS = 100;
const CHANGE_ROWS = 10;

const hottestSelf = state.selected.self || 1;
const COLUMNS = [
  ["self", "Self", (row) => heatCell(shareOf(row.self), row.self / hottestSelf)],
  ...(data.base ? [["change", "Change", (row) => changeCell(row.change)]] : []),
  ["cumulative", "Cumulative", (row) => shareOf(row.cumulative)],
  ["head", "Head", (row) => number(row.head)],
  ["contexts", "Contexts", (row) => number(row.contexts)],
  ["short", "Function"],
];

function select(chosen) {
  state.selected = chosen;
  drawChart();
  drawDetails();
  markSelectedRow();
}

function markSelectedRow() {
  for (const row of byId("functions").tBodies[0].rows) {
    row.classList.toggle("selected", Number(row.dataset.function) === state.selected.id);
  }
}

function drawTable() {
  const { key, descending } = state.order;
  const listed = functions.filter((row) => (row.contexts || row.before) && (state.matches?.[row.id] ?? true));
  listed.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1));
  const shown = listed.slice(0, state.pages * PAGE_ROWS);
  byId("functions").tBodies[0].replaceChildren(...shown.map((target) => {
    const row = functionRow(COLUMNS.slice(0, -1).map(([, , cell]) => cell(target)), target);
    row.dataset.function = target.id;
    return row;
  }));
  for (const header of byId("functions").tHead.rows[0].cells) {
    header.ariaSort = header.dataset.key === key ? (descending ? "descending" : "ascending") : null;
  }
  byId("shown").textContent = `${number(shown.length)} of ${number(listed.length)}`;
  byId("more").hidden = shown.length === listed.length;
  markSelectedRow();
  return listed;
}

function setUpTable() {
  const headers = COLUMNS.map(([key, title]) => {
    const header = element("th", key === "short" ? "name" : "", element("button", "", title));
    header.dataset.key = key;
    header.addEventListener("click", () => {
      const descending = state.order.key === key ? !state.order.descending : key !== "short";
      Object.assign(state, { order: { key, descending }, pages: 1 });
      drawTable();
    });
    return header;
  });
  byId("functions").tHead.append(element("tr", "", ...headers));
  byId("more").addEventListener("click", () => {
    state.pages += 1;
    drawTable();
  });
}

function matchFunctions(query) {
  let fits = (name) => name.toLowerCase().includes(query.toLowerCase());
  if (/^\/.+\/$/.test(query)) {
    try {
      const pattern = new RegExp(query.slice(1, -1));
      fits = (name) => pattern.test(name);
    } catch {
      // Not a regular expression after all: it is searched for as text.
    }
  }
  // Template arguments mention half the program, so they count only if no short name fits.
  const byShortName = functions.map((row) => fits(row.short));
  return byShortName.includes(true) ? byShortName : functions.map((row) => fits(row.full) || fits(row.raw));
}

// Marks the nodes that lead to a match, and returns the samples at or below a match.
function traceMatches() {
  const covered = tree.parent.map(() => 0);
  for (let node = covered.length - 1; node > ROOT; node--) {
    if (state.matches[tree.function[node]]) covered[node] = tree.cumulative[node];
    covered[tree.parent[node]] += covered[node];
  }
  state.leads = covered.map(Math.sign);
  return covered[ROOT];
}

function search() {
  const query = byId("search").value.trim();
  Object.assign(state, { matches: query ? matchFunctions(query) : null, pages: 1 });
  const covered = query && traceMatches();
  const listed = drawTable();
  byId("matches").textContent = query && `${counted(listed.length, "function")}, ${shareOf(covered)} of samples`;
  select(query && listed.length ? listed[0] : state.selected);
}

function drawChanges(id, sign) {
  const changed = functions.filter((row) => row.change * sign > 0);
  changed.sort((a, b) => (b.change - a.change) * sign);
  const rows = changed.slice(0, CHANGE_ROWS).map((row) => functionRow(
    [changeCell(row.change), row.before ? percent(row.before) : "new", row.self ? shareOf(row.self) : "gone"], row));
  byId(id).hidden = false;
  byId(id).append(rows.length ? table(["Self share", "Before", "Now", "Function"], rows) : element("p", "note", "Nothing."));
}

function start() {
  const facts = [counted(data.total, "sample"), counted(data.rows.length, "function")];
  facts.push(counted(data.contextCount, "context"), ...data.traits);
  byId("facts").textContent = facts.join(" · ");
  setUpChart();
  setUpTable();
  if (data.base) {
    drawChanges("grew", 1);
    drawChanges("shrank", -1);
  }
  byId("search").addEventListener("input", search);
  addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") zoomTo(ROOT);
    if (event.key === "/") {
      event.preventDefault();
      byId("search").focus();
    }
  });
  drawTrail();
  search();
}

start();
