// The panel for the selected function: its source, contexts, callers and callees.

const DETAIL_ROWS = 8;
const PATH_FRAMES = 4;

function drawDetails() {
  const chosen = state.selected;
  const facts = [`${shareOf(chosen.self)} self`, `${shareOf(chosen.cumulative)} cumulative`];
  facts.push(`head count ${number(chosen.head)}`, counted(chosen.contexts, "context"));
  const spellings = [...new Set([chosen.short, chosen.full, chosen.raw])].slice(1);
  const details = byId("details");
  details.replaceChildren(
    element("h2", "", ...styledName(chosen.short)),
    element("p", "", facts.join(" · ")),
    ...spellings.slice(0, 1).map((name) => element("p", "signature", name)),
    ...sourcePart(chosen),
    ...contextsPart(chosen),
    ...callsPart("Callers", chosen, 1, 0),
    ...callsPart("Callees", chosen, 0, 1),
    ...spellings.slice(1).flatMap((name) => [
      element("h3", "", "Name in the profile"), element("p", "signature", name),
    ]),
  );
  details.scrollTop = 0;
  const hottest = details.querySelector(".hottest");
  const source = details.querySelector(".source");
  if (hottest) source.scrollTop = hottest.offsetTop - source.clientHeight * 0.6;
}

function sourcePart(chosen) {
  if (!data.sources) return [];
  const listing = data.sources[chosen.id];
  const heading = element("h3", "", "Source ", element("span", "note", listing?.path ?? ""));
  if (!listing?.lines.length) {
    const reason = listing ? "The file was not found." : "It is included for the hottest functions.";
    return [heading, element("p", "note", reason)];
  }
  const peak = listing.lines.reduce((most, [, , count]) => Math.max(most, count), 1);
  const rows = listing.lines.map(([line, text, count, callees], at) => {
    const calls = callees.map((id) => link(`→ ${tail(functions[id].short, 0)}`, () => select(functions[id])));
    const row = element("tr", at && listing.lines[at - 1][0] < line - 1 ? "gap" : "",
      heatCell(count ? number(count) : "", count / peak),
      element("td", "note", line),
      element("td", "name", text, ...calls));
    row.classList.toggle("hottest", count === peak);
    return row;
  });
  const probes = "A probe's count stands on the line of its block's first instruction.";
  return [
    heading,
    element("div", "source", element("table", "", ...rows)),
    element("p", "note", data.probeBased ? probes : ""),
  ];
}

function pathTo(node) {
  const frames = [];
  for (let at = node; tree.parent[at] !== ROOT; at = tree.parent[at]) {
    if (frames.length === PATH_FRAMES) return `… › ${frames.join(" › ")}`;
    frames.unshift(`${clipped(tail(nameAt(tree.parent[at]), 30), 60)}:${tree.site[at]}`);
  }
  return frames.join(" › ") || "top level";
}

function contextsPart(chosen) {
  const rows = [];
  // Nodes are numbered by falling weight.
  let node = tree.function.indexOf(chosen.id);
  for (; node >= 0 && rows.length < DETAIL_ROWS; node = tree.function.indexOf(chosen.id, node + 1)) {
    const target = node;
    rows.push(pickRow([shareOf(tree.cumulative[node]), shareOf(tree.self[node])], [pathTo(node)], () => {
      zoomTo(target);
      scrollTo({ top: 0, behavior: "smooth" });
    }));
  }
  if (!rows.length) return [];
  return [element("h3", "", "Hottest contexts"), table(["Cumulative", "Self", "Reached through"], rows)];
}

// `near` and `far` are the positions in a call of the chosen function and of its neighbour.
function callsPart(title, chosen, near, far) {
  const calls = data.calls.filter((call) => call[near] === chosen.id);
  calls.sort((a, b) => b[3] - a[3] || b[2] - a[2]);
  if (!calls.length) return [];
  const rows = calls.slice(0, DETAIL_ROWS).map((call) =>
    functionRow([call[3] ? shareOf(call[3]) : "", call[2] ? number(call[2]) : ""], functions[call[far]]));
  const part = calls.length > rows.length ? ` ${rows.length} of ${number(calls.length)}` : "";
  return [
    element("h3", "", title, element("span", "note", part)),
    table(["Cumulative", "Calls", "Function"], rows),
  ];
}
