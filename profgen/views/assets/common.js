// The data, the state of the page, and helpers. Names only ever enter the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const tree = data.tree;
const ROOT = 0;
const ROW_NAME_LENGTH = 38;

const functions = data.names.map(([short, full, raw, hint], id) => (
  { id, short, full, raw, hint, self: 0, cumulative: 0, head: 0, contexts: 0, before: 0, change: 0 }
));
for (const [id, self, cumulative, head, contexts] of data.rows) {
  Object.assign(functions[id], { self, cumulative, head, contexts });
}
for (const [id, self] of data.base?.functions ?? []) {
  functions[id].before = self / data.base.total;
  functions[id].change = functions[id].self / data.total - functions[id].before;
}

const children = tree.parent.map(() => []);
tree.parent.forEach((parent, node) => node === ROOT || children[parent].push(node));

const state = {
  zoom: ROOT,
  selected: functions[data.rows[0][0]],
  matches: null, // while searching: whether each function matches
  leads: null, // while searching: whether a match is at or below each node
  order: { key: "self", descending: true },
  pages: 1,
};

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

function link(text, action) {
  const button = element("button", "link", text);
  button.addEventListener("click", action);
  return button;
}

const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const shareOf = (count) => percent(count / data.total);
const signed = (change) => `${change < 0 ? "−" : "+"}${Math.abs(100 * change).toFixed(2)}%`;
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

const functionAt = (node) => functions[tree.function[node]];
const nameAt = (node) => (node === ROOT ? "all samples" : functionAt(node).short);

// The longest tail of a qualified name that fits, and at least its last part.
function tail(name, length) {
  const parts = name.split("::");
  while (parts.length > 1 && name.length > length) {
    name = name.slice(parts.shift().length + 2);
  }
  return name;
}

// A name with its namespaces toned down.
function styledName(name) {
  const start = name.length - tail(name, 0).length;
  return [element("span", "scope", name.slice(0, start)), element("wbr"), name.slice(start)];
}

function heatCell(text, fraction) {
  const cell = element("td", "heat", text);
  cell.style.setProperty("--bar", `${100 * fraction}%`);
  return cell;
}

function changeCell(change) {
  return change ? element("td", change > 0 ? "up" : "down", signed(change)) : element("td", "");
}

// A row of numbers that ends in a name and can be chosen, by mouse or keyboard.
function pickRow(numbers, name, action) {
  const cells = numbers.map((cell) => (cell instanceof Node ? cell : element("td", "", cell)));
  const row = element("tr", "pick", ...cells, element("td", "name", element("button", "", ...name)));
  row.addEventListener("click", action);
  return row;
}

function functionRow(numbers, target) {
  const name = tail(target.short, ROW_NAME_LENGTH - target.hint.length / 2);
  const label = [...styledName(name === target.short ? name : `…${name}`), element("span", "hint", target.hint)];
  const row = pickRow(numbers, label, () => select(target));
  row.title = clipped(target.full, 400);
  return row;
}

function table(titles, rows) {
  const last = titles.length - 1;
  const header = titles.map((title, at) => element("th", at === last ? "name" : "", title));
  return element("table", "", element("tr", "", ...header), ...rows);
}
