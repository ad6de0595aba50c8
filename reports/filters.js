// What the filters leave of the report, and the counts that follow from it.
//
// Things are filtered along their paths: a finding, in one build, in one program. A path has one
// device and one status, so "pocl crashed" cannot take a word from each of two builds. Everything
// on a path that passes is shown.
"use strict";

const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const deviceNames = Array.from(form.elements.device.options, (option) => option.value);
const sections = all("section:has(> h2 > [data-count])");
const items = Object.fromEntries(sections.map((section) => [section.id, all(".item", section)]));
const itemsOf = (name) => items[name] ?? [];

const STATUSES = ["ok", "warnings", "failed", "suspect", "crashed", "timeout", "skipped"];
const STATUS_WORDS = { warnings: "with warnings", timeout: "timed out" };
const SEVERITIES = ["error", "warning", "note"];
const SHOW = {
  all: () => true,
  problems: (path) => path.level > 0,
  errors: (path) => path.level > 1,
  split: (path) => path.split,
  new: (path) => path.isNew,
};

function cached(compute) {
  const known = new Map();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key);
  };
}

const isProgram = (item) => item.localName === "tr";
// The card of a finding, from an anchor on its line or on that of a note: `f12` or `f12-1`.
const cardOf = (anchor) => /^f\d/.test(anchor.id) && byId(`${anchor.id.split("-")[0]}-card`);

const textOf = cached((item) => {
  if (isProgram(item)) return "";
  let text = item.textContent;
  if (item.matches(".finding")) {
    // The devices and variants come from the path, and the line of source is searched too.
    if (item.dataset.in) text = text.replace(item.querySelector(".scope")?.textContent, "");
    text += byId(item.id.replace("-card", "")).closest("pre")?.textContent ?? "";
  }
  return `${text} ${item.dataset.words ?? ""}`.toLowerCase();
});

const pathsOf = cached((item) => {
  const own = item.dataset;
  const facts = { item, level: isProgram(item) ? 0 : Number(own.level) };
  facts.isNew = !isProgram(item) && "new" in own;
  if (own.of) {
    // A change is found wherever its subject is.
    const subject = byId(own.of);
    return pathsOf(cardOf(subject) || subject).map((path) => ({ ...path, ...facts, holders: [] }));
  }
  const parents = own.in ? own.in.split(" ").flatMap((id) => pathsOf(byId(id))) : [undefined];
  return parents.map((parent) => ({
    ...facts,
    holders: parent ? [parent.item, ...parent.holders] : [],
    names: `${parent?.names ?? ""} ${own.name ?? deviceNames[own.device] ?? ""}`.toLowerCase(),
    device: own.device ?? parent?.device,
    status: own.status ?? parent?.status,
    rule: own.rule,
    split: parent ? parent.split : "split" in own,
  }));
});

function tester({ show, device, rule, words }) {
  const column = device && String(deviceNames.indexOf(device));
  // "ok" means the status, and not a kernel named `lookup`.
  const holds = (path, word) =>
    items.builds && STATUSES.includes(word)
      ? path.status === word
      : path.names.includes(word) || textOf(path.item).includes(word);
  return (path) =>
    SHOW[show](path) &&
    (!column || path.device === column) &&
    (!rule || path.rule === rule) &&
    words.every((word) => holds(path, word));
}

// The items that pass, and for each program those of its static findings that do.
function select(filters) {
  const passes = tester(filters);
  const passed = new Set();
  const findings = cached(() => []);
  for (const name of ["changes", "programs", "findings", "launches", "kernels", "builds"]) {
    for (const path of itemsOf(name).flatMap(pathsOf).filter(passes)) {
      for (const item of [path.item, ...path.holders]) passed.add(item);
      if (name === "findings" && !path.device) findings(path.holders[0]).push(path.item);
    }
  }
  return { passed, findings };
}

// Whether a column is shown, by its number; 0 is that of the static checks.
function columnTester({ device, words }, passed) {
  if (device) return (column) => deviceNames[column] === device;
  const names = deviceNames.map((name) => name.toLowerCase());
  if (!words.some((word) => names.some((name) => name.includes(word)))) return () => true;
  const met = [...itemsOf("builds"), ...itemsOf("findings")].filter((item) => passed.has(item));
  const isStatic = (item) => pathsOf(item).some((path) => !path.device);
  const columns = new Set(met.map((item) => item.dataset.device ?? (isStatic(item) && "0")));
  return (column) => columns.has(column);
}

function setHidden(element, hidden) {
  if (element.hidden !== hidden) element.hidden = hidden;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const shown = (elements) => elements.filter((element) => !element.hidden);
const number = new Intl.NumberFormat("en").format;

function tally(values, order) {
  const counts = order.map((key) => [key, values.filter((value) => value === key).length]);
  return counts.filter(([, count]) => count);
}

const severityCounts = (cards) =>
  tally(cards.map((card) => card.dataset.severity), SEVERITIES)
    .map(([severity, count]) => `${number(count)} ${severity}${count === 1 ? "" : "s"}`)
    .join(", ");

const statusCounts = (builds) =>
  tally(builds.map((build) => build.dataset.status), STATUSES)
    .map(([status, count]) => `${number(count)} ${STATUS_WORDS[status] ?? status}`)
    .join(", ");

// The columns are hidden by a rule, which also reaches tables that are not in the page yet.
const columnStyle = document.head.appendChild(document.createElement("style"));

function showColumns(hasColumn) {
  const rules = deviceNames.map((_, column) =>
    hasColumn(String(column))
      ? ""
      : `:is(.matrix, .resources) [data-device="${column}"] { display: none; }`,
  );
  setText(columnStyle, rules.join(""));
}

function recountMatrix(findings) {
  const columns = cached(() => []);
  for (const row of shown(itemsOf("programs"))) {
    for (const link of all("td > a", row)) {
      const column = link.parentElement.dataset.device;
      if (column === "0") {
        const cards = findings(row);
        const worst = SEVERITIES.flatMap((s) => cards.find((c) => c.dataset.severity === s) ?? [])[0];
        setText(link, severityCounts(cards) || "none match");
        link.className = `status ${worst?.dataset.severity ?? "skipped unmet"}`;
        if (worst) link.setAttribute("href", `#${worst.id.replace("-card", "")}`);
      } else {
        const build = byId(link.getAttribute("href").slice(1));
        link.classList.toggle("unmet", build.hidden);
        if (!link.matches(".debug")) columns(column).push(build);
      }
    }
  }
  for (const head of all(".matrix thead th:has(.tally)")) {
    const builds = columns(head.dataset.device);
    setText(head.querySelector(".tally"), statusCounts(builds));
    const shares = tally(builds.map((build) => build.dataset.status), STATUSES);
    head.querySelector(".shares").innerHTML = shares
      .map(([status, count]) => `<i class="${status}" style="flex:${count}"></i>`)
      .join("");
  }
}

function recountFiles() {
  for (const file of all(".file")) {
    for (const hunk of all(".hunk", file)) {
      const lines = Map.groupBy(all("pre > [id]", hunk), (anchor) => anchor.parentElement);
      let wanted = false;
      for (const [line, anchors] of lines) {
        const met = anchors.some((anchor) => !cardOf(anchor).hidden);
        for (const mark of all("mark", line)) mark.classList.toggle("unmet", !met);
        wanted ||= met;
      }
      setHidden(hunk, !wanted);
    }
    const cards = shown(all(".finding", file));
    setText(file.querySelector(".tally"), severityCounts(cards) || "only referred to");
    setHidden(file, !cards.length && !shown(all(".hunk", file)).length);
  }
}

function recountBuilds() {
  for (const program of all(".program")) {
    const builds = shown(all(".build", program));
    setText(program.querySelector(".tally"), statusCounts(builds));
    setHidden(program, !builds.length);
  }
}

function recountSections() {
  for (const section of sections) {
    const [count, total] = [shown(items[section.id]).length, items[section.id].length];
    section.classList.toggle("empty", !count);
    for (const label of all(`[data-count="${section.id}"]`)) {
      setText(label, count === total ? number(total) : `${number(count)} of ${number(total)}`);
    }
  }
}

// Show what passes the filters, and the `linked` items whether they do or not.
function applyFilters(filters, linked) {
  const { passed, findings } = select(filters);
  const hasColumn = columnTester(filters, passed);
  const met = itemsOf("findings").filter((card) => passed.has(card));
  const rules = new Set(met.map((card) => card.dataset.rule));
  for (const card of itemsOf("rules")) if (rules.has(card.dataset.rule)) passed.add(card);
  for (const card of itemsOf("devices")) if (hasColumn(card.dataset.device)) passed.add(card);

  const extra = linked.some((item) => passed.has(item)) ? [] : linked;
  for (const item of all(".linked")) item.classList.remove("linked");
  for (const item of extra) item.classList.add("linked");
  for (const item of Object.values(items).flat()) {
    setHidden(item, !passed.has(item) && !extra.includes(item));
  }
  showColumns(hasColumn);
  recountMatrix(findings);
  recountFiles();
  recountBuilds();
  recountSections();
}
