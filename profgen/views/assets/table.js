// The table of functions.

const PAGE_ROWS = 100;

const COLUMNS = [
  ["self", "Self", (row) => heatCell(shareOf(row.self), row.self / (functions[0].self || 1))],
  ...(data.base ? [["change", "Change", (row) => changeCell(row.change)]] : []),
  ["cumulative", "Cumulative", (row) => element("td", "second", shareOf(row.cumulative))],
  ["head", "Head", (row) => element("td", "minor", number(row.head))],
  ["contexts", "Contexts", (row) => element("td", "minor", number(row.contexts))],
  ["short", "Function"],
];
const HEADER_CLASSES = { cumulative: "second", head: "minor", contexts: "minor", short: "name" };

const isDescending = () => (view.sort === "short") === Boolean(view.reverse);

// Mere call targets are listed only when they are searched for.
function listedFunctions() {
  const listed = functions.filter((row) => (found ? found.matches[row.id] : row.contexts || row.inBase));
  const [key, sign] = [view.sort, isDescending() ? -1 : 1];
  return listed.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * sign || b.cumulative - a.cumulative);
}

function addTableRows() {
  const [listed, body] = [listedFunctions(), byId("functions").tBodies[0]];
  for (const target of listed.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
    const row = functionRow(COLUMNS.slice(0, -1).map(([, , cell]) => cell(target)), target);
    row.dataset.function = target.id;
    body.append(row);
  }
  byId("shown").textContent = `${number(body.rows.length)} of ${number(listed.length)}`;
  byId("more").hidden = body.rows.length === listed.length;
  markSelectedRow();
}

function drawTable() {
  byId("functions").tBodies[0].replaceChildren();
  byId("functions").parentElement.scrollTop = 0;
  addTableRows();
  for (const header of byId("functions").tHead.rows[0].cells) {
    header.ariaSort = header.dataset.key === view.sort ? (isDescending() ? "descending" : "ascending") : null;
  }
}

function markSelectedRow() {
  for (const row of byId("functions").tBodies[0].rows) {
    row.classList.toggle("selected", Number(row.dataset.function) === view.function);
  }
}

function setUpTable() {
  const headers = COLUMNS.map(([key, title]) => {
    const header = element("th", HEADER_CLASSES[key], element("button", "", title));
    header.dataset.key = key;
    header.addEventListener("click", () => go({ sort: key, reverse: Number(view.sort === key && !view.reverse) }));
    return header;
  });
  byId("functions").tHead.append(element("tr", "", headers));
  byId("more").addEventListener("click", addTableRows);
  whenChanged(["search", "sort", "reverse"], drawTable);
  whenChanged(["function"], markSelectedRow);
}
