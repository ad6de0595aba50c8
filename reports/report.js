// The style sheet does the filters and the theme. This adds search, counts, and links that
// reach what is folded or filtered away.
"use strict";

const search = document.getElementById("search");
const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
const sections = all("section:has(output)").map((section) => [section, all(".item", section)]);
const hunks = all(".hunk");
const files = all(".file");
const FILTERS = {
  "show-all": () => true,
  "show-problems": (item) => item.dataset.level > 0,
  "show-errors": (item) => item.dataset.level > 1,
  "show-split": (item) => "split" in item.dataset,
};

const texts = new Map();
function textOf(item) {
  if (!item) return "";
  if (!texts.has(item)) {
    // A program's row is also found by what its logs say, and by its kernels' names.
    const builds = item.dataset.with && document.getElementById(item.dataset.with);
    texts.set(item, item.textContent.toLowerCase() + textOf(builds));
  }
  return texts.get(item);
}

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const passes = FILTERS[document.querySelector("[name=show]:checked").id];
  for (const [section, items] of sections) {
    let shown = 0;
    for (const item of items) {
      item.hidden = !passes(item) || !words.every((word) => textOf(item).includes(word));
      shown += !item.hidden;
    }
    section.classList.toggle("empty", shown === 0);
    const total = items.length.toLocaleString("en");
    section.querySelector("output").value =
      shown === items.length ? total : `${shown.toLocaleString("en")} of ${total}`;
  }
  for (const hunk of hunks) {
    const findings = hunk.dataset.for.trim().split(" ");
    hunk.hidden = findings.every((id) => document.getElementById(id).hidden);
  }
  for (const file of files) {
    file.hidden = !file.querySelector(":scope > [data-level]:not([hidden])");
  }
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return null;
  if (target.closest("[hidden]")) {
    search.value = "";
    document.getElementById("show-all").checked = true;
    update();
  }
  const folder = target.closest("details");
  if (folder) folder.open = true;
  return target;
}

search.hidden = false;
search.addEventListener("input", update);
for (const radio of all("[name=show]")) radio.addEventListener("change", update);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash);
});
update();
reveal(location.hash)?.scrollIntoView();
