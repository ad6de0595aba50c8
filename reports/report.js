
// The view: the filters and the place that a link led to. It is kept in the address, as in
// `#f12?show=errors&q=blur`, so that it can be shared. Each entry of the history also holds the
// scroll position and the keyboard's place, for Back.

const DEFAULTS = { show: "all", device: "", rule: "", q: "" };
const FEW_CARDS = 8; // when a filter leaves no more, they are unfolded
const nav = document.querySelector("nav");
const search = byId("search");
// Whatever can hold the focus or the scroll position. The history names these by their index.
const landmarks = all("a, input, select, button, summary, pre, .item, h2, [tabindex]");
let targetId = "";
let applied = ""; // the filters that the page shows now, or nothing if it shows all

function query() {
  const values = Object.keys(DEFAULTS).map((name) => [name, form.elements[name].value]);
  return String(new URLSearchParams(values.filter(([name, value]) => value !== DEFAULTS[name])));
}

const address = (id) => `#${encodeURIComponent(id)}${query() && "?"}${query()}`;

function readAddress() {
  const [id, ...rest] = location.hash.slice(1).split("?");
  targetId = new URLSearchParams(`id=${id}`).get("id");
  setFilters(new URLSearchParams(rest.join("?")));
}

function setFilters(values) {
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    // An address from another report may name a choice that this one lacks.
    const control = form.elements[name];
    const value = values.get(name) ?? usual;
    const known = name === "q" || Array.from(control).some((choice) => choice.value === value);
    control.value = known ? value : usual;
  }
}

// What is highlighted for the target: its line of source if it has one, and its items.
function targetParts() {
  const target = byId(targetId);
  if (!target?.closest("main")) return { linked: [] };
  if (target.matches("section")) return { place: target, linked: [] };
  const card = cardOf(target);
  if (card) return { place: target.closest("pre") ?? card, linked: [card] };
  const item = target.closest(".item");
  return { place: item ?? target.closest(".card"), linked: item ? [item] : all(".item", target) };
}

function update() {
  const { place, linked } = targetParts();
  const filtered = query() !== "";
  if (filtered || applied) {
    const { show, device, rule, q } = Object.fromEntries(new FormData(form));
    applyFilters({ show, device, rule, words: q.toLowerCase().match(/\S+/g) ?? [] }, linked);
  }
  if (filtered && query() !== applied) {
    for (const section of sections) {
      const cards = shown(all("details:is(.card, .item)", section));
      if (cards.length <= FEW_CARDS) cards.forEach(unfold);
    }
    setText(byId("matches"), all("a", nav).map((link) => link.textContent).join(", "));
  }
  applied = query();
  document.body.classList.toggle("filtered", filtered);
  byId("clear").setAttribute("aria-disabled", !filtered);
  for (const element of all(".here")) element.classList.remove("here");
  place?.classList.add("here");
  if (linked.length === 1) linked[0].classList.add("here");
}

function unfold(details) {
  details.open = true;
  const postponed = details.querySelector("noscript");
  if (postponed) postponed.outerHTML = postponed.textContent;
}

// Scrolling

const barsBottom = () =>
  nav.offsetHeight + (getComputedStyle(form).position === "sticky" ? form.offsetHeight : 0);
const topOf = (element) => element.getBoundingClientRect().top;
let settling = 0;

// A long page has only estimates of the heights outside the window, so this takes a few frames.
function holdAt(element, top, frames = 4) {
  cancelAnimationFrame(settling);
  const distance = topOf(element) - top;
  if (Math.abs(distance) >= 1) scrollBy(0, distance);
  if (frames) settling = requestAnimationFrame(() => holdAt(element, top, frames - 1));
}

function currentSection() {
  const line = barsBottom() + 40;
  return sections.findLast((section) => topOf(section) <= line) ?? sections[0];
}

// The things that the reader has in view, from the top, each with its height in the window.
function inView() {
  const found = new Map();
  const x = document.documentElement.clientWidth / 2;
  for (let y = barsBottom() + 4; y < innerHeight; y += 40) {
    const element = document.elementFromPoint(x, y)?.closest("main :is(.hunk pre, .item, h2)");
    if (element) found.set(element, topOf(element));
  }
  return [...found];
}

function goToTarget() {
  const { place, linked } = targetParts();
  if (!place) return;
  // Of several findings on a line, the one that was asked for comes first.
  if (place.matches("pre") && linked[0].id === `${targetId}-card`) place.after(linked[0]);
  const details = place.closest("details");
  if (details) unfold(details);
  place.scrollIntoView();
  // Below the sticky name of the file, with the lines before it in view
  const room = place.matches("section") ? 12 : place.matches("pre") ? 130 : 64;
  holdAt(place, barsBottom() + Math.min(room, innerHeight / 5));
  if (!place.hasAttribute("tabindex")) place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

// History

function remember(focused = document.activeElement) {
  const [element, top] = inView()[0] ?? [];
  const state = { top, anchor: landmarks.indexOf(element), focus: landmarks.indexOf(focused) };
  history.replaceState({ ...state, y: scrollY, typing: history.state?.typing }, "");
}

function restore() {
  readAddress();
  update();
  const { anchor, top, focus, y } = history.state ?? {};
  if (y === undefined) return goToTarget();
  const folder = landmarks[anchor]?.parentElement.closest("details");
  if (folder) unfold(folder);
  landmarks[focus]?.focus({ preventScroll: true });
  scroll(0, y);
  if (landmarks[anchor]?.checkVisibility()) holdAt(landmarks[anchor], top);
}

// Apply the form, and keep in place what the reader was looking at.
function refilter(typing) {
  if (query() === applied) return;
  const section = currentSection();
  const inBody = topOf(nav) <= 0 && topOf(form) <= nav.offsetHeight;
  const before = inView();
  // One search is one step back, however many keys it took.
  const continues = typing && history.state?.typing;
  if (!continues) remember();
  targetId = "";
  history[continues ? "replaceState" : "pushState"]({ typing }, "", address(""));
  update();
  if (inBody && topOf(form) >= 0) {
    const kept = before.find(([element]) => element.checkVisibility());
    if (kept) holdAt(...kept);
    else if (topOf(section) < barsBottom()) holdAt(section, barsBottom() + 12);
  }
  markSection();
}

function markSection() {
  const current = `#${currentSection()?.id}`;
  for (const link of all("a", nav)) link.ariaCurrent = link.hash === current ? "true" : null;
}

search.addEventListener("input", () => refilter(true));
form.addEventListener("change", () => refilter(false));
form.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  setFilters(new URLSearchParams());
  refilter(false);
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  remember(link);
  history.pushState(null, "", address(link.getAttribute("href").slice(1)));
  event.preventDefault();
  restore();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus({ preventScroll: topOf(form) >= 0 });
    search.select();
  }
});
document.addEventListener("toggle", (event) => event.target.open && unfold(event.target), true);
let resting = 0;
document.addEventListener("scroll", () => {
  markSection();
  // So that Forward and a reload return here too
  clearTimeout(resting);
  resting = setTimeout(remember, 400);
});
addEventListener("popstate", restore);

history.scrollRestoration = "manual";
document.body.classList.remove("plain");
all("details[open]").forEach(unfold);
recountSections();
restore();
markSection();
