// The search: which functions match, and where they are in the tree.

// While searching: `matches` by function; by node, the samples that are `covered` by a match.
let found = null;

// Throws a SyntaxError for a faulty regular expression.
function testFor(query) {
  const [, pattern, flags] = /^\/(.+)\/([a-z]*)$/.exec(query) ?? [];
  if (!pattern) return (name) => name.toLowerCase().includes(query.toLowerCase());
  const expression = new RegExp(pattern, flags);
  return (name) => name.search(expression) >= 0;
}

function matchFunctions(fits) {
  // Template arguments mention half the program, so they count only if no short name fits.
  const byShortName = functions.map((row) => fits(row.short));
  return byShortName.includes(true) ? byShortName : functions.map((row) => fits(row.full) || fits(row.raw));
}

function coveredBy(matches) {
  const covered = tree.parent.map(() => 0);
  for (let node = covered.length - 1; node > ROOT; node--) {
    if (matches[tree.function[node]]) covered[node] = tree.cumulative[node];
    covered[tree.parent[node]] += covered[node];
  }
  return covered;
}

function find(query) {
  if (found?.query === query) return;
  try {
    const matches = query && matchFunctions(testFor(query));
    found = query ? { query, matches, covered: coveredBy(matches) } : null;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    found = { query, matches: [], covered: coveredBy([]), fault: error.message.split(": ").at(-1) };
  }
}

function outcome() {
  if (!found) return [];
  if (found.fault) return [`Not a regular expression: ${found.fault}`];
  const count = found.matches.filter(Boolean).length;
  const left = hiddenFunctions ? ` (${number(hiddenFunctions)} cold ones are not on this page)` : "";
  if (!count) return [`No function matches${left}`];
  if (!found.covered[ROOT]) return [`${counted(count, "function")}, with no box in the chart`];
  const text = `${counted(count, "function")}, ${shareOf(found.covered[ROOT])} of samples`;
  return found.covered[view.zoom] ? [text] : [`${text}; none in the zoomed box · `, link("zoom out", () => zoomTo(ROOT))];
}

function setUpSearch() {
  const field = byId("search");
  field.addEventListener("input", () => {
    find(field.value.trim());
    const first = found && listedFunctions()[0];
    // All keystrokes of one search are one step.
    const amend = Boolean(field.value && view.search && history.state?.typed);
    go({ search: field.value, function: first?.id ?? view.function }, { amend });
  });
  whenChanged(["search"], () => {
    if (field.value !== view.search) field.value = view.search;
    find(view.search.trim());
  });
  whenChanged(["search", "zoom"], () => byId("matches").replaceChildren(...outcome()));
}
