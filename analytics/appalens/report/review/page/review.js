"use strict";

const specs = JSON.parse(document.getElementById("charts").textContent);
const drawn = new Map(); // each chart's element, with its width and view

// Row names that are too long for the chart take two lines.
function wrapNames(spec, room) {
  const parts = [spec, ...(spec.layer ?? [])];
  const axes = parts.map((part) => part.encoding?.y).filter((y) => y?.field === "label").map((y) => y.axis);
  const records = Object.values(spec.datasets ?? {}).flat();
  if (!axes.length || !records.some((record) => record.label?.length > room)) return;
  const space = `lastindexof(slice(datum.value, 0, ${room}), ' ')`;
  const cut = `(${space} > ${room / 3} ? ${space} + 1 : ${room})`;
  const lines = `[slice(datum.value, 0, ${cut}), slice(datum.value, ${cut})]`;
  for (const axis of axes) {
    axis.labelExpr = `length(datum.value) > ${room} ? ${lines} : [' ', datum.value]`;
    axis.labelOffset -= 14;
  }
  for (const part of parts) if (part.height) part.height *= 1.35;
}

async function draw(element) {
  const width = element.clientWidth || 520; // a folded chart is drawn too, as paper shows it
  if (drawn.get(element)?.width === width) return;
  drawn.get(element)?.view.finalize();
  const spec = structuredClone(specs[element.dataset.chart]);
  Object.assign(spec, { width, padding: 2, background: "transparent" });
  spec.autosize = { type: "fit-x", contains: "padding" };
  for (const layer of spec.layer ?? []) delete layer.width;
  wrapNames(spec, Math.floor(width / 6.4));
  if (width < 400) Object.assign(spec.config.legend, { columns: 2, labelLimit: width / 2 - 30 });
  const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  // `ast` interprets Vega's expressions, as the page's security policy forbids compiling them.
  const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true, tooltip: { theme } };
  drawn.set(element, { width, view: (await vegaEmbed(element, spec, options)).view });
}

let drawing = Promise.resolve();
function drawAll() {
  drawing = drawing.then(async () => {
    for (const element of document.querySelectorAll(".chart")) await draw(element).catch(console.error);
    document.body.dataset.drawn = drawn.size;
  });
}
const chartSizes = new ResizeObserver(drawAll);
for (const element of document.querySelectorAll("main, .charted")) chartSizes.observe(element);

// A table that is wider than its card is set tighter. If that is not enough, it says that it scrolls.
function fit(frame) {
  const isTooWide = () => frame.scrollWidth > frame.clientWidth + 1;
  frame.classList.remove("tight");
  frame.classList.toggle("tight", isTooWide());
  frame.classList.toggle("overflowing", isTooWide());
}
const tableSizes = new ResizeObserver((entries) => {
  requestAnimationFrame(() => entries.forEach((entry) => fit(entry.target)));
});
for (const frame of document.querySelectorAll(".scroll")) tableSizes.observe(frame);

// Numbers sort from the largest, names from A; a second click turns that round. Missing values stay last.
function sortBy(heading) {
  const first = heading.matches(".n") ? "descending" : "ascending";
  const turned = { ascending: "descending", descending: "ascending" };
  const order = turned[heading.getAttribute("aria-sort")] ?? first;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sortKey = (row) => {
    const place = row.cells[heading.cellIndex].dataset.place;
    if (!place) return Number.MAX_SAFE_INTEGER;
    return order === "ascending" ? Number(place) : -Number(place);
  };
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((one, other) => sortKey(one) - sortKey(other)));
}

// Paper cannot be clicked, so it gets the further findings and the tables behind the charts.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open], .example)")];
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

async function copy(button) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.style.minWidth = `${button.offsetWidth}px`;
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1200);
  } catch {
    // With no clipboard, as in a notebook's frame, the command is selected instead.
    getSelection().selectAllChildren(button.previousElementSibling);
  }
}

document.addEventListener("click", (event) => {
  if (event.target.matches("[data-copy]")) copy(event.target);
  if (event.target.matches(".sort")) sortBy(event.target.closest("th"));
});
