// Draws the run that a reader opens. Text only ever enters the page as text.
"use strict";
/* exported drawOnce */

const DIFFERENCES_SHOWN = 12;
const drawn = new Map();

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.flat().map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

/** Spells out the characters that would hide or reorder the text around them. */
function visible(text) {
  const unruly = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
  return text.replaceAll("\r\n", "\n").replace(unruly, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

/** A sentence, with the names that it has in backticks set as code. */
function prose(text) {
  return text.split(/`([\w ./-]+)`/).map((piece, at) => (at % 2 ? element("code", "", piece) : piece));
}

/** A run's sheet and its entries as they were saved, or nothing if the page had no room for it. */
async function unpack(run) {
  const packed = document.getElementById(`sheet-${run.dataset.digest}`);
  if (!packed) return undefined;
  const bytes = Uint8Array.from(atob(packed.textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const [sheet, ...entries] = (await new Response(stream).text()).split("\n");
  return { ...JSON.parse(sheet), entries };
}

function truths(sheet, findings) {
  const card = (title, look, lines, otherwise) =>
    element("div", look, element("h5", "", title), lines.length ? lines.map((line) => element("p", "", prose(line))) : element("p", "quiet", otherwise));
  const truth = (title, layer, otherwise) => {
    const isViolated = findings.some((finding) => finding.severity === "violation" && finding.layer === layer);
    return card(title, isViolated ? "violated" : "", sheet.truths[layer], otherwise);
  };
  return element(
    "div",
    "truths",
    card("The application said", "claim", sheet.truths.claims, "Nothing."),
    truth("Conversation", "conversation", "The model was never reached."),
    truth("Execution", "execution", "No file was written."),
    truth("Business", "business", "The task declares no effect."),
  );
}

/** Keeps each number as it was written, since JavaScript would round a large one. */
function parseExactly(json) {
  return JSON.parse(json, (_, value, read) => (typeof value === "number" && read ? JSON.rawJSON(read.source) : value));
}

function indented(text) {
  try {
    return JSON.stringify(parseExactly(text), null, 2);
  } catch {
    return text;
  }
}

function payload(entries, seq) {
  if (entries[seq] === undefined) return "This history is too long for the page; see its history.jsonl.";
  const { type, request, body, data } = JSON.parse(entries[seq]);
  // These entries only point at the write that they are about.
  const write = ["commit", "held"].includes(type) ? payload(entries, request) : "";
  const entry = JSON.stringify({ ...parseExactly(entries[seq]), body: undefined, data: undefined }, null, 2);
  return [write, indented(body ?? data ?? ""), entry].filter(Boolean).join("\n\n");
}

function figure({ lanes, label }) {
  const caption = label ? element("small", "", label) : [];
  if (!lanes) return element("i", "band", caption);
  const [from, to] = lanes;
  const shape = from === to ? element("i", "note") : element("i", to < from ? "arrow back" : "arrow", caption);
  shape.style.setProperty("--left", Math.min(from, to));
  shape.style.setProperty("--span", Math.abs(from - to));
  return shape;
}

function diagram(sheet, findings) {
  const citedBy = (severity) =>
    new Set(findings.filter((finding) => finding.severity === severity).flatMap((finding) => finding.cites.match(/\d+/g) ?? []).map(Number));
  const [cited, warned] = [citedBy("violation"), citedBy("warning")];
  const steps = sheet.steps.map((step, seq) => {
    const emphasis = cited.has(seq) ? "cited" : warned.has(seq) ? "warned" : step.minor ? "minor" : "";
    const track = element("span", "track", figure(step));
    track.ariaHidden = "true";
    const row = element("summary", "", element("span", "seq", `${seq}`), track, element("span", "says", prose(step.text)));
    const details = element("details", "", row);
    details.addEventListener("toggle", () => details.append(element("pre", "", payload(sheet.entries, seq))), { once: true });
    return element("li", `step ${step.tone} ${emphasis}`, step.pause ? element("p", "pause", `${step.pause} later`) : [], details);
  });
  const every = Object.assign(document.createElement("input"), { type: "checkbox" });
  const keys = [
    sheet.steps.some((step) => step.tone === "fault") ? element("b", "tag fault", "fault") : [],
    cited.size ? element("b", "tag violated", "proof") : [],
    [...warned].some((seq) => !cited.has(seq)) ? element("b", "tag inconclusive", "warning") : [],
    element("label", "", every, `All ${steps.length} entries`),
  ];
  const names = element("div", "names", sheet.lanes.map((name) => element("b", "", name)));
  const [heads, list] = [element("div", "heads", names, element("div", "keys", ...keys)), element("ol", "", steps)];
  const whole = element("div", "diagram", heads, list);
  // The browser takes an entry that is under the sticky heads to be in view.
  list.addEventListener("focusin", ({ target }) => {
    const covered = heads.getBoundingClientRect().bottom - target.getBoundingClientRect().top;
    if (covered > 0 && target.matches("summary:focus-visible")) scrollBy(0, -covered - 4);
  });
  whole.style.setProperty("--lanes", sheet.lanes.length);
  every.addEventListener("change", () => whole.classList.toggle("every", every.checked));
  return whole;
}

/** How often each sentence occurs, ids aside. Order is left out: replies and events race on a good day too. */
function census(sheet) {
  const counts = new Map();
  for (const { text, tone, minor } of sheet.steps.filter((step) => step.tone !== "fault")) {
    const key = text.replace(/[0-9a-f]{8}[0-9a-f-]*…?|(?<=_)[0-9a-z]+…|(?<=_)\d+\b/g, "…");
    counts.set(key, { text: key, tone, minor, count: (counts.get(key)?.count ?? 0) + 1 });
  }
  return counts;
}

function difference(sheet, baseline) {
  const side = (title, sign, here, there) => {
    const surplus = [...here.values()].map((step) => ({ ...step, count: step.count - (there.get(step.text)?.count ?? 0) }));
    const steps = surplus.filter((step) => step.count > 0).sort((a, b) => a.minor - b.minor);
    const items = steps.map((step) => element("li", "", element("b", "", `${sign}${step.count}`), element("span", "", prose(step.text))));
    const rest = items.splice(DIFFERENCES_SHOWN);
    return element(
      "div",
      "",
      element("h5", "", title),
      items.length ? element("ul", "", items) : element("p", "quiet", "Nothing."),
      rest.length ? element("details", "", element("summary", "quiet", `${rest.length} more`), element("ul", "", rest)) : [],
    );
  };
  const [now, usual] = [census(sheet), census(baseline)];
  return element("div", "difference columns even", side("More than on a good day", "+", now, usual), side("Less than on a good day", "−", usual, now));
}

function outputs(sheet) {
  const blocks = [];
  for (const line of sheet.entries.filter((line) => line.includes('"type":"outcome"'))) {
    const { seq, evidence = {} } = JSON.parse(line);
    for (const stream of ["stdout", "stderr", "log"].filter((name) => evidence[name])) {
      const block = element("details", "output", element("summary", "", `${stream}, entry ${seq}`), element("pre", "", evidence[stream].trimEnd()));
      blocks.push(Object.assign(block, { open: evidence[stream].length < 1000 }));
    }
  }
  return blocks.length ? blocks : element("p", "quiet", "None.");
}

function copyButton(label, text) {
  const button = Object.assign(element("button", "", label), { type: "button", ariaLive: "polite" });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      prompt("Copy this:", text);
    }
  });
  button.addEventListener("blur", () => (button.textContent = label));
  return button;
}

function actions(run) {
  const command = run.querySelector(".replay")?.textContent;
  const link = copyButton("Copy link", new URL(`#${run.id}`, location).href);
  return element("p", "actions", link, command ? copyButton("Copy replay command", command) : []);
}

async function draw(run) {
  run.querySelector(".body").prepend(actions(run));
  const [place, sheet] = [run.querySelector(".sheet"), await unpack(run)];
  if (!sheet) return place.append(element("p", "finding skipped", "This report is too large to hold every diagram. Replay the run to get a page of its own."));
  if (!sheet.steps.length) return undefined;
  const findings = [...run.querySelectorAll("[data-check]")].map((finding) => finding.dataset);
  const baselines = [...document.querySelectorAll("[data-baseline]")].filter((other) => other.dataset.task === run.dataset.task);
  const baseline = baselines.length && !baselines.includes(run) && (await unpack(baselines.at(-1)));
  const section = (title, ...body) => place.append(element("h4", "", title), ...body.flat());
  section("The claim, and the three truths once the run had settled", truths(sheet, findings));
  section("What happened; choose an entry for its payload", diagram(sheet, findings));
  if (baseline) section("Difference from the baseline", difference(sheet, baseline));
  return section("The application's output", outputs(sheet));
}

function drawOnce(run) {
  if (!drawn.has(run)) drawn.set(run, draw(run));
  return drawn.get(run);
}
