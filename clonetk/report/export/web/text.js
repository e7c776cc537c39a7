// A use is made of pieces: <mark> elements, which overlapping uses share.
const uses = JSON.parse(byId("uses").textContent).map((use) => ({ ...use, pieces: [] }));
const listed = (numbers) => (numbers ? numbers.split(" ").map((number) => uses[number]) : []);
const pieces = new Map();
for (const piece of byId("text").querySelectorAll("mark")) {
  pieces.set(piece, { words: listed(piece.dataset.uses), gaps: listed(piece.dataset.gaps) });
  for (const use of pieces.get(piece).words) use.pieces.push(piece);
}
uses.forEach((use, number) => (entries[use.entry].dataset.first ??= number));
let least = 0, chosen = null, current = null;
const isShown = (use) => use.chance === null || use.chance >= least;
const isVisited = (use) => isShown(use) && (chosen === null || use.entry === chosen);

function paint() {
  for (const [piece, { words, gaps }] of pieces) {
    const shown = words.filter(isShown);
    const style = [
      !shown.length && (gaps.some(isShown) ? "gap" : "off"),
      shown.length && shown.every((use) => use.literal) && "literal",
      shown.length > 1 && "overlap",
      shown.some((use) => use.entry === chosen) && "chosen",
      shown.includes(current) && "current",
    ].filter(Boolean).join(" ");
    if (piece.className !== style) piece.className = style;
  }
  const visited = uses.filter(isVisited), place = visited.indexOf(current) + 1;
  const [name, facts] = byId("about").children;
  name.textContent = place ? entries[current.entry].dataset.name : "";
  facts.textContent = place ? ` · ${place} of ${visited.length}` : `${visited.length} marked. Keys: n, p and /.`;
  if (place && current.literal) facts.textContent += " · literal";
  if (place && current.chance !== null) facts.textContent += ` · probability ${current.chance.toFixed(2)}`;
  byId("all").hidden = chosen === null;
}

function slide() {
  if (byId("slider")) byId("least").value = (least = byId("slider").valueAsNumber).toFixed(2);
  const counts = entries.map(() => 0);
  for (const use of uses.filter(isShown)) counts[use.entry] += 1;
  entries.forEach((entry, number) => {
    if (entry.dataset.count === String(counts[number])) return;
    entry.dataset.count = entry.querySelector("span").textContent = counts[number];
    entry.dataset.absent = !counts[number];
  });
  search();
  paint();
}

function choose(number) {
  entries[chosen]?.firstChild.setAttribute("aria-pressed", false);
  entries[number]?.firstChild.setAttribute("aria-pressed", true);
  chosen = number;
}

// Go to the next use or the one before, and round again at the end.
function step(direction) {
  const order = direction > 0 ? uses : [...uses].reverse();
  current = order.slice(order.indexOf(current) + 1).find(isVisited) ?? order.find(isVisited) ?? null;
  paint();
  current?.pieces[0].scrollIntoView({ block: "center" });
}

function openList(focused) {
  byId("list").open = true;
  focused.focus();
}

function showAll() {
  choose(null);
  paint();
}

entries.forEach((entry, number) => entry.firstChild.addEventListener("click", () => {
  if (chosen !== number) current = null;
  choose(number);
  step(1);
}));
// Where uses overlap, each click takes the next of them.
byId("text").addEventListener("click", (event) => {
  const here = pieces.get(event.target)?.words.filter(isShown) ?? [];
  if (!here.length) return;
  current = here[(here.indexOf(current) + 1) % here.length];
  if (chosen !== null) choose(current.entry);
  paint();
});
byId("slider")?.addEventListener("input", slide);
byId("slider")?.addEventListener("change", sort);
byId("next").addEventListener("click", () => step(1));
byId("previous").addEventListener("click", () => step(-1));
byId("back").addEventListener("click", () => openList(document.querySelector("summary")));
byId("all").addEventListener("click", showAll);
onKeys({ n: () => step(1), p: () => step(-1), Escape: showAll, "/": () => openList(byId("search")) });
byId("list").open = matchMedia("(min-width: 52rem)").matches;
slide();
