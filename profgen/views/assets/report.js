// The page's heading, the lists of changes, and the start.

const CHANGE_ROWS = 10;

function drawChanges(id, sign) {
  const changed = functions.filter((row) => isChange(row.change) && row.change * sign > 0);
  changed.sort((a, b) => (b.change - a.change) * sign);
  const rows = changed.slice(0, CHANGE_ROWS).map((row) =>
    functionRow([changeCell(row.change), shareBefore(row), shareNow(row)], row));
  byId(id).hidden = false;
  byId(id).append(rows.length ? table(["Self share", "Before", "Now", "Function"], rows) : note("Nothing."));
}

function drawOmissions() {
  const hiddenSelf = data.total - functions.reduce((sum, row) => sum + row.self, 0);
  const omissions = [
    [hiddenFunctions, (count) => `the ${count} coldest functions (${shareOf(hiddenSelf)} of samples)`],
    [data.sampledContextCount - (tree.parent.length - 1), (count) => `the ${count} smallest contexts`],
    [functions.length - data.longNames.length, (count) => `the long names of ${count} functions`],
  ].filter(([count]) => count > 0).map(([count, text]) => text(number(count)));
  byId("omissions").hidden = !omissions.length;
  byId("omissions").textContent = `To stay small, this page leaves out ${omissions.join(", ")}. `
    + "Its counts are those of the whole profile, and profgen show has the rest.";
}

function start() {
  const facts = [counted(data.total, "sample"), counted(data.functionCount, "function")];
  facts.push(counted(data.contextCount, "context"), ...data.traits);
  byId("facts").textContent = facts.join(" · ");
  drawOmissions();
  if (data.base) {
    drawChanges("grew", 1);
    drawChanges("shrank", -1);
  }
  setUpSearch();
  setUpChart();
  setUpKeys();
  setUpTable();
  setUpDetails();
  setUpView();
}

start();
