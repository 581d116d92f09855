// Building elements and formatting numbers. Strings only ever become text nodes.
"use strict";

const TABLES = JSON.parse(document.getElementById("tables").textContent);

/** The rows of one of the page's tables, as objects with these fields. */
function records(name, fields) {
  return TABLES[name].map((cells, order) => {
    const record = { order };
    fields.forEach((field, i) => (record[field] = cells[i] ?? null));
    return record;
  });
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const NOTHING = "\u2013";
const dim = (text) => html("span", { class: "dim" }, text);
const grouped = (count) => count.toLocaleString("en-US");
const percent = (share) => (share === null ? NOTHING : `${(100 * share).toFixed(1)}%`);

function short(value) {
  if (value === null) return NOTHING;
  if (Number.isInteger(value) && Math.abs(value) < 1e7) return String(value);
  const plain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;
  return plain ? String(Number(value.toPrecision(3))) : value.toExponential(2);
}

function size(count) {
  for (const unit of ["B", "KiB", "MiB"]) {
    if (count < 1024) return `${count.toFixed(unit === "B" ? 0 : 1)} ${unit}`;
    count /= 1024;
  }
  return `${count.toFixed(2)} GiB`;
}
