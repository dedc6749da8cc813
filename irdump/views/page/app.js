// Ties the panes together: the linked line, the kernel list, the pass slider and the search.
const byId = id => document.getElementById(id);
const STAGE_LABELS = {ii: "Preprocessed", host: "Host C++", device: "Device C++", nvvm: "NVVM IR", mir: "Machine IR", ptx: "PTX", sass: "SASS"};
const CXX_STAGES = ["ii", "host", "device"];

const state = {
  kernel: "",
  stop: data.snapshots.length, // one past the last snapshot is the final IR
  place: NOWHERE,
  pinned: NOWHERE,
  pattern: null,
  matches: [],
  match: -1,

  point(row) {
    this.place = row && row.place !== NOWHERE ? row.place : this.pinned;
    const chain = row?.chain ?? [];
    byId("status").textContent = chain.map(place => `${files[fileOf(place)].name}:${lineOf(place)}`).join(", inlined at ");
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
const stagePanes = ["nvvm", "ptx", "sass"].map(() => new Pane("Stage", state));
const panes = [sourcePane, ...stagePanes];
const flames = new Flames(byId("flame-canvas"), byId("flame-detail"));

function loadSource() {
  const file = sourcePane.select.value;
  if (file === "") sourcePane.show([], SYNTAX.cxx, "the source");
  else sourcePane.show(sourceRows(Number(file)), SYNTAX.cxx);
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
  const listing = snapshot ?? data.stages[stage];
  const rows = listing.missing ? [] : listingRows(listing, state.kernel);
  if (snapshot && state.stop > 0) markFresh(rows, data.snapshots[state.stop - 1]);
  pane.show(rows, CXX_STAGES.includes(stage) ? SYNTAX.cxx : SYNTAX.assembly, listing.missing);
  if (snapshot) pane.note.textContent += `, snapshot ${snapshot.pass[0]}`;
}

function findMatches() {
  const query = byId("search").value;
  state.pattern = flames.pattern = query ? new RegExp(`(${query.replace(/[^\w\s]/g, "\\$&")})`, "i") : null;
  state.matches = [];
  state.match = -1;
  for (const pane of panes) {
    pane.currentRow = -1;
    if (query) pane.rows.forEach((row, index) => state.pattern.test(row.text) && state.matches.push([pane, index]));
    pane.redraw();
  }
  byId("match-count").textContent = query ? `${state.matches.length} found` : "";
  flames.draw();
}

function stepMatch(step) {
  const count = state.matches.length;
  if (!count) return;
  state.match = state.match < 0 && step < 0 ? count - 1 : (state.match + step + count) % count;
  const [found, index] = state.matches[state.match];
  for (const pane of panes) {
    pane.currentRow = pane === found ? index : -1;
    pane.markLinked();
  }
  found.reveal(index);
  byId("match-count").textContent = `${state.match + 1} of ${count}`;
}

function chooseKernel(symbol, button) {
  state.kernel = symbol;
  for (const other of byId("kernels").children) other.setAttribute("aria-pressed", other === button);
  for (const pane of stagePanes) {
    pane.scroller.scrollTop = 0;
    loadStage(pane);
  }
  const start = symbol && stagePanes.flatMap(pane => pane.rows.find(row => row.chain) ?? [])[0];
  if (start) {
    showSourceOf(start.place);
    sourcePane.revealPlace(start.place);
  }
  findMatches();
}

function addKernelButton(symbol, name, figures, warning) {
  const button = element("button");
  button.title = name;
  button.append(element("b", "", name), element("small", "", figures), element("small", "bad", warning));
  button.addEventListener("click", () => chooseKernel(symbol, button));
  byId("kernels").append(button);
  return button;
}

function setUpKernels() {
  const all = addKernelButton("", "All code", `${data.kernels.length} kernel${data.kernels.length === 1 ? "" : "s"}`, "");
  const buttons = data.kernels.map(([symbol, name, registers, shared, stack, spilled]) =>
    addKernelButton(symbol, name, registers < 0 ? "" : `${registers} regs, ${shared} B shared`,
      spilled > 0 ? ` ${spilled}\u00a0B\u00a0spilled` : stack > 0 ? ` ${stack}\u00a0B\u00a0stack` : ""));
  (buttons[0] ?? all).click();
}

function setUpPanes() {
  files.forEach((file, index) => file.lines.length && sourcePane.select.add(new Option(file.name, index)));
  sourcePane.select.addEventListener("change", () => { loadSource(); findMatches(); });
  stagePanes.forEach((pane, index) => {
    for (const [stage, label] of Object.entries(STAGE_LABELS)) pane.select.add(new Option(label, stage));
    pane.select.value = ["nvvm", "ptx", "sass"][index];
    pane.select.addEventListener("change", () => { loadStage(pane); findMatches(); pane.revealPlace(state.pinned); });
  });
  byId("panes").append(...panes.map(pane => pane.root));
  loadSource();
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
  byId("search").addEventListener("input", () => { findMatches(); stepMatch(1); });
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
