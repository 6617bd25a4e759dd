// Filters the runs. The address holds the filters and the open runs, as in #runs/TASK/SCENARIO?verdict=violated.
/* global drawOnce */

const PAGE = 20;
const runs = [...document.querySelectorAll(".run")];
const [filters, shown, narrowed, missing] = [".filters", ".shown", ".narrowed", ".missing"].map((name) => document.querySelector(name));
const fields = [...filters.querySelectorAll("[name]")];
const searchable = new Map();
let limit = PAGE;

/** All that the search looks through, in lower case. */
function words(run) {
  if (!searchable.has(run)) {
    const said = [...run.querySelectorAll(":scope > summary :is(b, span), .about, .finding")].map((node) => `${node.textContent} ${node.dataset.summary ?? ""}`);
    const recorded = document.getElementById(`sheet-${run.dataset.digest}`)?.dataset.words;
    searchable.set(run, [...said, recorded, run.id, run.dataset.group].join(" ").toLowerCase());
  }
  return searchable.get(run);
}

/** The filters that are set. */
function wanted() {
  return Object.fromEntries(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
}

function setFilters(values) {
  for (const field of fields) {
    field.value = values[field.name] ?? "";
    if (field.selectedIndex < 0) field.value = "";
  }
  limit = PAGE;
}

function matches(run, { text, verdict, task, check, set, scenario }) {
  return (
    (verdict ? run.dataset.verdict === verdict : run.dataset.verdict !== "skipped") &&
    (!task || run.dataset.task === task) &&
    (!scenario || run.dataset.scenario === scenario) &&
    (!set || run.dataset.sets.split(" ").includes(set)) &&
    (!check || [...run.querySelectorAll("[data-check]")].some((finding) => finding.dataset.check === check)) &&
    (!text || text.toLowerCase().split(/\s+/).every((word) => words(run).includes(word)))
  );
}

function filter() {
  const values = wanted();
  let [matching, listed] = [0, 0];
  for (const run of runs) {
    const isListed = matches(run, values) && (++matching <= limit || run.open);
    run.classList.toggle("later", !isListed && !run.open);
    listed += isListed;
  }
  const noun = values.verdict === "skipped" ? "skip" : "run";
  shown.querySelector("span").textContent = matching ? `Showing ${listed} of ${matching} ${noun}${matching === 1 ? "" : "s"}.` : "No run matches.";
  shown.querySelector("button").hidden = listed === matching;
  // These two filters have no control of their own.
  const set = values.set && (document.getElementById(values.set)?.querySelector("h3, th b")?.textContent ?? values.set);
  const terms = [values.scenario && `of ${values.scenario}`, set && `that count for “${set}”`].filter(Boolean);
  narrowed.querySelector("span").textContent = terms.length ? `Only the runs ${terms.join(" ")}.` : "";
  narrowed.hidden = !Object.keys(values).length;
}

function address(place, open, values) {
  const query = new URLSearchParams([...Object.entries(values), ...open.filter((id) => id !== place).map((id) => ["open", id])]).toString();
  return `#${place}${query && "?"}${query}`;
}

/** Writes the filters and the open runs into the address. `place` is where a reload goes. */
function remember(place) {
  const open = runs.filter((run) => run.open).map((run) => run.id);
  // The state marks this entry of the browser's history as one that has been shown.
  history.replaceState("shown", "", address(place ?? open[0] ?? "runs", open, wanted()));
}

function byId(id) {
  // A scenario with several runs numbers them.
  return document.getElementById(id) ?? runs.find((run) => [id, `${id}.1`].includes(run.id) || encodeURI(run.id) === id);
}

/** Shows what the address says. Back and Forward keep the browser's own scroll position. */
async function follow(mustScroll) {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const [target, parameters] = [byId(place), new URLSearchParams(query)];
  const isRun = runs.includes(target);
  // A link to a section leaves the list as it is.
  if (isRun || query || !target || history.state) {
    const open = [target, ...parameters.getAll("open").map(byId)];
    runs.forEach((run) => (run.open = open.includes(run)));
    setFilters(Object.fromEntries(parameters));
  }
  filter();
  const lacks = ([name, value]) => (name === "open" ? !byId(value) : value && wanted()[name] !== value);
  const unknown = place && !target ? place : [...parameters].find(lacks)?.[1];
  missing.hidden = !unknown;
  missing.textContent = `This report has no “${unknown}”. The link may be from another report; the runs of this one are below.`;
  if (target) remember(target.id);
  else history.replaceState("shown", "");
  await Promise.all(runs.filter((run) => run.open).map(drawOnce));
  if (!mustScroll || !place) return;
  (target ?? document.getElementById("runs")).scrollIntoView();
  const focused = isRun ? target : query && target?.id === "runs" && runs.find((run) => !run.classList.contains("later"));
  if (focused) focused.firstElementChild.focus({ preventScroll: true });
}

function refilter() {
  const values = wanted();
  runs.filter((run) => run.open && !matches(run, values)).forEach((run) => (run.open = false));
  missing.hidden = true;
  filter();
  remember();
}

document.addEventListener("toggle", ({ target }) => target.open && target.matches(".run") && drawOnce(target), true);
document.addEventListener("click", (event) => {
  const [link, run] = [event.target.closest("a"), event.target.closest(".run > summary")?.parentElement];
  if (run) {
    event.preventDefault();
    run.open = !run.open;
    remember(run.open ? run.id : undefined);
  } else if (link && "filter" in link.dataset) {
    event.preventDefault();
    const values = fields.filter(({ name }) => name in link.dataset).map(({ name }) => [name, link.dataset[name]]);
    history.pushState(null, "", address("runs", [], Object.fromEntries(values)));
    follow(true);
  } else if (link?.hash === location.hash) {
    event.preventDefault();
    follow(true);
  }
});
filters.addEventListener("input", () => {
  limit = PAGE;
  refilter();
});
filters.addEventListener("submit", (event) => event.preventDefault());
narrowed.querySelector("button").addEventListener("click", () => {
  setFilters({});
  refilter();
  fields[0].focus();
});
shown.querySelector("button").addEventListener("click", () => {
  const unlisted = runs.filter((run) => run.classList.contains("later"));
  limit *= 5;
  filter();
  unlisted.find((run) => !run.classList.contains("later"))?.firstElementChild.focus();
});
addEventListener("hashchange", () => follow(!history.state));
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll(":is(.worksheet details, .changes details, .untested):not([open])")];
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
const grid = document.querySelector(".scroll");
new ResizeObserver(() => (document.querySelector(".hint").hidden = grid.scrollWidth <= grid.clientWidth)).observe(grid);
filters.hidden = shown.hidden = false;
follow(true);
