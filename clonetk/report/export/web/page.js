"use strict";
// Both pages have a list of entries, which is searched and sorted by their data attributes.
const byId = (id) => document.getElementById(id);
const entries = [...byId("entries").children];
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("’", "'").toLowerCase();

function search() {
  const wanted = plain(byId("search").value.trim());
  for (const entry of entries) {
    const { name, forms = "", absent } = entry.dataset;
    entry.hidden = absent === "true" || !plain(`${name}\n${forms}`).includes(wanted);
  }
  const shown = entries.filter((entry) => !entry.hidden).length;
  byId("shown").textContent = `${shown.toLocaleString("en")} of ${entries.length.toLocaleString("en")} shown`;
}

function sort() {
  const key = byId("order").value;
  const { compare } = new Intl.Collator(byId("entries").dataset.language || "en");
  const number = (entry) => Number(entry.dataset[key] || -1);
  const order = {
    name: (a, b) => compare(a.dataset.name, b.dataset.name),
    first: (a, b) => number(a) - number(b),
  }[key] ?? ((a, b) => number(b) - number(a));
  for (const entry of [...entries].sort(order)) byId("entries").append(entry);
}

function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("[type=search], select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

byId("search").addEventListener("input", search);
byId("order").addEventListener("change", sort);
