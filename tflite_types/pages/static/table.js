// A searchable, sortable table that keeps only one page of its rows in the document.

/**
 * Fill the element with this id, if the page has it.
 *
 * A column has a `title`, and a `field` of the rows to show, search and sort by. `show(row)` and
 * `key(row)` replace what is shown and sorted by, and `style` is the class of its cells. Numbers
 * sort largest first, unless the column is `rising`. `sortBy` is the title to sort by at the start.
 */
function pagedTable(id, rows, columns, { noun, pageSize = 25, sortBy, empty = "None." }) {
  const host = document.getElementById(id);
  if (!host) return;
  if (!rows.length) return host.append(html("p", { class: "dim" }, empty));

  const search = html("input", {
    type: "search",
    placeholder: `Search ${noun}`,
    "aria-label": `Search ${noun}`,
    spellcheck: "false",
  });
  const status = html("span", { role: "status", class: "dim" });
  const [first, previous, next, last] = [
    ["First", "\u00ab"],
    ["Previous", "\u2039"],
    ["Next", "\u203a"],
    ["Last", "\u00bb"],
  ].map(([name, sign]) => html("button", { type: "button", "aria-label": `${name} page` }, sign));
  const body = html("tbody");
  const headers = columns.map((column) => {
    const button = html("button", { type: "button" }, column.title);
    button.addEventListener("click", () => sort(column));
    return html("th", { class: column.style ?? "" }, button);
  });

  let sorted = rows;
  let matching = rows;
  let page = 0;
  let sorting = {};
  let texts;

  function sort(column) {
    const key = column.key ?? ((row) => row[column.field]);
    const falling = column.style === "number" && !column.rising;
    const sign = sorting.column === column ? -sorting.sign : falling ? -1 : 1;
    sorting = { column, sign };
    const keys = rows.map((row) => {
      const value = key(row);
      return typeof value === "string" ? naturalKey(value) : value;
    });
    sorted = [...rows].sort((x, y) => {
      const a = keys[x.order];
      const b = keys[y.order];
      if (a === null || b === null) return (a === null) - (b === null);
      return a < b ? -sign : a > b ? sign : 0;
    });
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    const direction = sign > 0 ? "ascending" : "descending";
    headers[columns.indexOf(column)].setAttribute("aria-sort", direction);
    filter();
  }

  function searchText(row) {
    const values = columns.map((column) => row[column.field]);
    return values.filter((value) => typeof value === "string").join("\n").toLowerCase();
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map(searchText);
    matching = sorted.filter((row) => words.every((word) => texts[row.order].includes(word)));
    turnTo(0);
  }

  function cell(column, row) {
    const content = column.show ? column.show(row) : (row[column.field] ?? NOTHING);
    return html("td", { class: column.style ?? "" }, content);
  }

  function turnTo(wanted) {
    const final = Math.max(Math.ceil(matching.length / pageSize) - 1, 0);
    page = Math.min(Math.max(wanted, 0), final);
    const start = page * pageSize;
    const shown = matching.slice(start, start + pageSize);
    body.replaceChildren(...shown.map((row) => html("tr", {}, ...columns.map((c) => cell(c, row)))));
    status.textContent = shown.length
      ? `${grouped(start + 1)}\u2013${grouped(start + shown.length)} of ${grouped(matching.length)}`
      : `No ${noun} match`;
    // A button that is really disabled would lose the keyboard focus.
    for (const button of [first, previous]) button.setAttribute("aria-disabled", page === 0);
    for (const button of [next, last]) button.setAttribute("aria-disabled", page === final);
  }

  search.addEventListener("input", filter);
  first.addEventListener("click", () => turnTo(0));
  previous.addEventListener("click", () => turnTo(page - 1));
  next.addEventListener("click", () => turnTo(page + 1));
  last.addEventListener("click", () => turnTo(Infinity));

  const pager = html("span", { class: "pager" }, status, first, previous, next, last);
  const controls = html("div", { class: "controls" }, search, pager);
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), body);
  const frame = { class: "scroll", tabindex: 0, role: "region", "aria-label": `Table of ${noun}` };
  if (rows.length > Math.min(pageSize, 5)) host.append(controls);
  host.append(html("div", frame, table));
  if (sortBy) sort(columns.find((column) => column.title === sortBy));
  else turnTo(0);
}

/** A key under which conv_2 sorts before conv_10. */
function naturalKey(text) {
  return text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(10, "0"));
}
