// Text enters the page only as text nodes and properties, never as markup.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

const note = (text) => (text ? element("p", { className: "note" }, text) : null);
const nothing = (text = "Nothing in these dates") => element("p", { className: "nothing" }, text);

function section(id, title, scope, tiles, cards) {
  return element("section", { id },
    element("div", { className: "title" }, element("h2", {}, title), note(scope)),
    tiles.length ? element("dl", { className: "tiles" }, tiles) : null,
    element("div", { className: "cards" }, cards));
}

function tile(label, figure, remark = "", alert = false) {
  return element("div", { className: alert ? "tile alert" : "tile" },
    element("dt", {}, label),
    element("dd", { className: "figure" }, figure),
    element("dd", { className: "note" }, remark));
}

function card(title, remark, content, width = "") {
  return element("article", { className: `card ${width}` }, element("h3", {}, title), note(remark), content);
}

// A column of a table is {heading, text, cell}, where `cell` draws one row's value among all the rows.
function textColumn(heading, valueOf, isAside = () => false) {
  const cell = (row) => {
    const value = valueOf(row) ?? UNKNOWN;
    return element("td", { className: isAside(row) ? "text aside" : "text" }, element("span", { title: value }, value));
  };
  return { heading, text: true, cell };
}

const groupColumn = (heading) => textColumn(heading, groupName, (group) => group.label === null);

function numberColumn(heading, valueOf, format = count, isAlert = () => false) {
  return { heading, cell: (row) => element("td", { className: isAlert(row) ? "alert" : "" }, format(valueOf(row))) };
}

function barColumn(valueOf, colour = "blue", full = null) {
  // The sum of all the other groups would dwarf the named ones.
  const lengthOf = (row) => (row.is_rest ? 0 : valueOf(row));
  const cell = (row, rows) => {
    const fill = element("div");
    fill.style.width = `${100 * (ratio(lengthOf(row), full ?? Math.max(...rows.map(lengthOf))) ?? 0)}%`;
    fill.style.background = `var(--${typeof colour === "function" ? colour(row) : colour})`;
    return element("td", { className: "meter" }, fill);
  };
  return { heading: "", cell };
}

function table(rows, columns, whenEmpty) {
  if (!rows.length) return nothing(whenEmpty);
  const headings = columns.map(({ heading, text }) => element("th", { className: text ? "text" : "" }, heading));
  return element("div", { className: "scroll" }, element("table", {},
    element("thead", {}, element("tr", {}, headings)),
    element("tbody", {}, rows.map((row) => element("tr", {}, columns.map((column) => column.cell(row, rows)))))));
}

function pagedTable(rows, columns, searchText, size = 12) {
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [place, body] = [element("span"), element("div")];
  const [back, next] = ["Previous", "Next"].map((label) => element("button", { type: "button" }, label));
  let start = 0;
  const show = (from) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => searchText(row).toLowerCase().includes(word)));
    const shown = found.slice((start = from), start + size);
    place.textContent = shown.length ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(found.length)}` : "";
    [back.disabled, next.disabled] = [start === 0, start + size >= found.length];
    body.replaceChildren(table(shown, columns, "No ticket matches"));
  };
  search.oninput = () => show(0);
  back.onclick = () => show(start - size);
  next.onclick = () => show(start + size);
  show(0);
  return element("div", {}, element("div", { className: "pager" }, search, place, back, next), body);
}
