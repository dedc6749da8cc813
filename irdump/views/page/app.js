// Ties the panes together: the linked line, the kernel list, the pass slider and the search.
const byId = id => document.getElementById(id);
const STAGE_LABELS = {
  ii: "Preprocessed", host: "Host C++", device: "Device C++", nvvm: "NVVM IR", mir: "Machine IR",
  ttir: "Triton IR", ttgir: "Triton GPU IR", llir: "LLVM IR", ptx: "PTX", sass: "SASS",
};
const CXX_STAGES = ["ii", "host", "device"];

const state = {
  module: data.modules[0],
  kernel: "",
  totals: new Totals([]),
  stop: data.snapshots.length, // one past the last snapshot is the final IR
  place: NOWHERE,
  pinned: NOWHERE,
  pattern: null,
  matches: [],
  hit: null,

  point(row) {
    this.place = row && row.place !== NOWHERE ? row.place : this.pinned;
    const places = (row?.chain ?? []).map(placeName).join(", inlined at ");
    byId("status").textContent = [row && this.totals.describe(this.totals.of(row)), places].filter(Boolean).join(" \u2014 ");
    panes.forEach(pane => pane.markLinked());
  },

  pick(row, from) {
    if (!row || row.place === NOWHERE) return;
    this.pinned = this.place = row.place;
    showSourceOf(row.place);
    panes.filter(pane => pane !== from).forEach(pane => pane.revealPlace(row.place));
    from?.markLinked();
  },
};

const sourcePane = new Pane("Source file", state);
// A compile's panes stay even if it failed, to say why; built code gets those that it has.
const firstStages = ["nvvm", "ttir", "ttgir", "llir", "ptx", "sass"]
  .filter(stage => data.modules.some(module => module.stages[stage] && (!module.name || !module.stages[stage].missing)));
const stagePanes = firstStages.map(() => new Pane("Stage", state));
const panes = [sourcePane, ...stagePanes];
const flames = new Flames(byId("flame-canvas"), byId("flame-detail"));

function loadSource() {
  const file = sourcePane.select.value;
  if (file === "") sourcePane.show([], SYNTAX.cxx, {missing: "the source"});
  else sourcePane.show(sourceRows(Number(file)), files[file].name.endsWith(".py") ? SYNTAX.python : SYNTAX.cxx, {columns: ["count", "live"]});
}

function showSourceOf(place) {
  if (sourcePane.select.value === String(fileOf(place)) || !files[fileOf(place)].lines.length) return;
  sourcePane.select.value = fileOf(place);
  loadSource();
  findMatches();
}

// Marks the rows that the stop before did not have, whatever their values are called.
function markFresh(rows, earlier) {
  const shape = row => row.text.replace(/%[\w.]+/g, "%");
  const counts = new Map();
  for (const row of listingRows(earlier, state.kernel)) counts.set(shape(row), (counts.get(shape(row)) ?? 0) + 1);
  for (const row of rows) {
    const left = counts.get(shape(row)) ?? 0;
    counts.set(shape(row), left - 1);
    row.fresh = left <= 0;
  }
}

function loadStage(pane) {
  const stage = pane.select.value;
  const snapshot = stage === "nvvm" ? data.snapshots[state.stop] : undefined;
  const listing = snapshot ?? state.module.stages[stage];
  const rows = listing.missing ? [] : listingRows(listing, state.kernel, stage === "ttgir");
  if (snapshot && state.stop > 0) markFresh(rows, data.snapshots[state.stop - 1]);
  pane.show(rows, CXX_STAGES.includes(stage) ? SYNTAX.cxx : SYNTAX.assembly,
    {missing: listing.missing, columns: stage === "sass" ? ["live"] : [], branches: branchesAmong(rows, listing)});
  if (snapshot) pane.note.textContent += `, snapshot ${snapshot.pass[0]}`;
}

// A hit is a pane and a row.
function findMatches() {
  const query = byId("search").value;
  state.pattern = flames.pattern = query ? new RegExp(`(${query.replace(/[^\w\s]/g, "\\$&")})`, "i") : null;
  state.matches = [];
  for (const pane of panes) {
    if (query) pane.rows.forEach((row, index) => state.pattern.test(row.text) && state.matches.push([pane, index]));
    pane.redraw();
  }
  byId("match-count").textContent = query ? `${state.matches.length} found` : "";
  flames.draw();
}

// Positive when the first hit comes after the second.
const compareHits = (a, b) => panes.indexOf(a[0]) - panes.indexOf(b[0]) || a[1] - b[1];

// A step of 0 stays on the last hit while that still matches, so that typing keeps its place.
function stepMatch(step) {
  const from = state.hit ?? [sourcePane, sourcePane.topRow];
  const isAhead = hit => step === 0 || !state.hit ? compareHits(hit, from) >= 0 : compareHits(hit, from) * step > 0;
  const hit = step < 0 ? state.matches.findLast(isAhead) ?? state.matches.at(-1) : state.matches.find(isAhead) ?? state.matches[0];
  for (const pane of panes) pane.currentRow = pane === hit?.[0] ? hit[1] : -1;
  if (!hit) return panes.forEach(pane => pane.markLinked());
  const [found, index] = state.hit = hit;
  state.pick(found.rows[index], found);
  panes.forEach(pane => pane.markLinked());
  found.reveal(index);
  byId("match-count").textContent = `${state.matches.findIndex(other => !compareHits(other, hit)) + 1} of ${state.matches.length}`;
}

function goTo(place, address) {
  state.pick({place});
  for (const pane of stagePanes.filter(pane => address >= 0 && pane.select.value === "sass"))
    pane.reveal(pane.currentRow = pane.rows.findIndex(row => row.address === address));
}

function chooseKernel(module, kernel, button) {
  const sass = module.stages.sass;
  Object.assign(state, {module, kernel: kernel?.symbol ?? "", hit: null});
  state.totals = new Totals(sass.missing ? [] : listingRows(sass, state.kernel));
  for (const other of byId("kernels").children) other.setAttribute("aria-pressed", other === button);
  for (const pane of stagePanes) {
    pane.scroller.scrollTop = 0;
    loadStage(pane);
  }
  loadSource();
  showInsights(byId("insights"), kernel, goTo);
  const start = kernel && stagePanes.flatMap(pane => pane.rows.find(row => row.chain) ?? [])[0];
  if (start) {
    showSourceOf(start.place);
    sourcePane.revealPlace(start.place);
  }
  findMatches();
}

function addKernelButton(module, kernel, name, figures, warning) {
  const button = element("button");
  button.title = name;
  button.append(element("b", "", name), element("small", "", figures), element("small", "bad", warning));
  if (data.modules.length > 1) button.append(element("small", "module", module.name));
  button.addEventListener("click", () => chooseKernel(module, kernel, button));
  byId("kernels").append(button);
  return button;
}

// The page opens on the kernel with the most samples, or else the first.
function setUpKernels() {
  const [first] = data.modules, count = first.kernels.length;
  let best = data.modules.length === 1 && addKernelButton(first, null, "All code", `${count} kernel${count === 1 ? "" : "s"}`, "");
  let mostSamples = -1;
  for (const module of data.modules) {
    for (const kernel of module.kernels) {
      const {name, registers, shared, stack, spilled} = kernel, sass = module.stages.sass;
      const button = addKernelButton(module, kernel, name, registers < 0 ? "" : `${registers} regs, ${shared} B shared`,
        spilled > 0 ? ` ${spilled}\u00a0B\u00a0spilled` : stack > 0 ? ` ${stack}\u00a0B\u00a0stack` : "");
      const samples = data.reasons.length && !sass.missing ? new Totals(listingRows(sass, kernel.symbol)).whole.samples : 0;
      if (samples > mostSamples) [best, mostSamples] = [button, samples];
    }
  }
  best.click();
}

function setUpPanes() {
  files.forEach((file, index) => file.lines.length && sourcePane.select.add(new Option(file.name, index)));
  sourcePane.select.addEventListener("change", () => { loadSource(); findMatches(); });
  stagePanes.forEach((pane, index) => {
    for (const [stage, label] of Object.entries(STAGE_LABELS))
      if (state.module.stages[stage]) pane.select.add(new Option(label, stage));
    pane.select.value = firstStages[index];
    pane.select.addEventListener("change", () => { loadStage(pane); findMatches(); pane.revealPlace(state.pinned); });
  });
  byId("panes").append(...panes.map(pane => pane.root));
}

function setUpSlider() {
  const slider = byId("pass");
  const describe = () => {
    const [number, name, target] = data.snapshots[state.stop]?.pass ?? [data.passCount, "the final IR", ""];
    byId("pass-name").textContent = `${number} of ${data.passCount}: ${name}${target && ` on ${target}`}`;
  };
  byId("pass-control").hidden = !data.snapshots.length;
  byId("pass-control").title = data.caveat;
  slider.max = state.stop;
  slider.value = state.stop;
  slider.addEventListener("input", () => {
    state.stop = Number(slider.value);
    if (!stagePanes.some(pane => pane.select.value === "nvvm")) stagePanes[0].select.value = "nvvm";
    stagePanes.filter(pane => pane.select.value === "nvvm").forEach(loadStage);
    byId("status").textContent = data.caveat;
    describe();
    findMatches();
  });
  describe();
}

function setUpHeader() {
  document.title = `${sourceName} - irdump`;
  byId("title").textContent = sourceName;
  byId("about").textContent = `${arch}, ${toolchain}`;
  for (const [name, seconds, failed] of data.steps) {
    byId("steps").append(element("span", failed ? "bad" : "", `${name} ${seconds.toFixed(2)} s`), " ");
    if (failed) byId("about").append(element("span", "bad", ` ${name} failed`));
  }
  const setTheme = dark => { document.documentElement.dataset.theme = dark ? "dark" : "light"; flames.draw(); };
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  setTheme(prefersDark.matches);
  byId("toggle-theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
  byId("toggle-flames").addEventListener("click", event => {
    byId("flames").hidden = !byId("flames").hidden;
    event.target.setAttribute("aria-pressed", !byId("flames").hidden);
    flames.draw();
  });
  byId("search").addEventListener("input", () => { findMatches(); stepMatch(0); });
  byId("search").addEventListener("keydown", event => event.key === "Enter" && stepMatch(event.shiftKey ? -1 : 1));
  document.addEventListener("keydown", event => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").select();
  });
}

setUpHeader();
setUpPanes();
setUpSlider();
setUpKernels();
