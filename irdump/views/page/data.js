// The dump, as views/page_data.h writes it:
//   texts      every distinct line
//   origins    flat triples: file, line, and the origin at which that was inlined, or -1
//   files      [is the user's own, name, lines]
//   modules    {name, stages, kernels}; a compile has one, without a name
//   stages     by name, a listing or {missing: why}
//   snapshots  listings that also have pass: [number, name, function]
//   a listing  lines, flat quadruples: text, origin or -1, indent, address or -1;
//              functions: [first line, end line, name, symbol if it is a kernel];
//              in PTX and SASS, branches, flat pairs of lines: from, to;
//              in SASS, notes for each line: [live registers or -1, is a spill, executions, samples for each reason...]
//   kernels    {symbol, name, registers, shared, stack, spilled, loops, findings}; -1 is unknown
//   loops      [depth, title, file or -1, line, address or -1, summary]
//   findings   [kind, message, what the sites count, sites of [file, line, count]]
//   reasons    why a profile's warps stalled
//   steps      [name, seconds, failed]
//   flames     [depth, start, duration, kind, name], in microseconds
// Text from the dump only ever reaches the page through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const [sourceName, arch, toolchain] = data.about;
const files = data.files.map(([own, name, lines]) => ({own, name, lines}));

// A place is one number that stands for a file and a line.
const NOWHERE = -1;
const LINES_PER_FILE = 2 ** 31;
const placeOf = (file, line) => file * LINES_PER_FILE + line;
const fileOf = place => Math.floor(place / LINES_PER_FILE);
const lineOf = place => place % LINES_PER_FILE;

// For each origin its places, innermost first. An origin's caller always precedes it.
const chains = [];
for (let i = 0; i < data.origins.length; i += 3) {
  const [file, line, caller] = data.origins.slice(i, i + 3);
  chains.push([placeOf(file, line), ...(chains[caller] ?? [])]);
}
const ownPlaces = chains.map(chain => chain.find(place => files[fileOf(place)].own) ?? chain[0]);
const placesWithCode = new Set();
for (const listing of data.modules.flatMap(module => ["ttir", "nvvm", "ptx", "sass"].map(name => module.stages[name]))) {
  const lines = listing?.lines ?? [];
  for (let i = 1; i < lines.length; i += 4) placesWithCode.add(ownPlaces[lines[i]]);
}

// What a pane shows: rows of {text, gutter, indent, place, chain}, where a heading has only its text. A
// listing's rows also have their `line` in it, and SASS instructions their `address` and `facts`.
function sourceRows(file) {
  return files[file].lines.map((text, index) => {
    const place = placeOf(file, index + 1);
    return {text, gutter: index + 1, indent: 0, place, chain: [place]};
  });
}

// With a kernel's symbol, the other kernels are left out; the functions that it may call stay.
// Triton's IR names its layouts before the first function.
function listingRows(listing, kernel, withPreamble) {
  const rows = [];
  const addLines = (first, end) => {
    for (let i = first * 4; i < end * 4; i += 4) {
      const origin = listing.lines[i + 1], address = listing.lines[i + 3];
      const place = ownPlaces[origin] ?? NOWHERE;
      const gutter = address >= 0 ? address.toString(16).padStart(4, "0") : place === NOWHERE ? "" : lineOf(place);
      const facts = address >= 0 ? factsOfNote(listing.notes[i / 4]) : undefined;
      rows.push({text: data.texts[listing.lines[i]], gutter, indent: listing.lines[i + 2], place, chain: chains[origin], line: i / 4, address, facts});
    }
  };
  const addFunction = ([first, end, name]) => {
    rows.push({text: name, heading: true, place: NOWHERE});
    addLines(first, end);
  };
  if (kernel && listing.functions.length) {
    if (withPreamble) addLines(0, listing.functions[0][0]);
    listing.functions.filter(entry => entry[3] === kernel).forEach(addFunction);
    listing.functions.filter(entry => !entry[3]).forEach(addFunction);
    return rows;
  }
  let done = 0;
  for (const entry of listing.functions) {
    addLines(done, entry[0]);
    addFunction(entry);
    done = entry[1];
  }
  addLines(done, listing.lines.length / 4);
  return rows;
}

// The branches between rows that are shown, as [from, to].
function branchesAmong(rows, listing) {
  const shown = new Map(rows.map((row, index) => [row.line, index])), flat = listing.branches ?? [], branches = [];
  for (let i = 0; i < flat.length; i += 2)
    if (shown.has(flat[i]) && shown.has(flat[i + 1])) branches.push([shown.get(flat[i]), shown.get(flat[i + 1])]);
  return branches;
}

function element(tag, className, text) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  return node;
}
