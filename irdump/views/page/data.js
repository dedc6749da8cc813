// The dump, as views/html.c writes it:
//   texts      every distinct line
//   origins    flat triples: file, line, and the origin at which that was inlined, or -1
//   files      [is the user's own, name, lines]
//   stages     by name, a listing or {missing: why}
//   snapshots  listings that also have pass: [number, name, function]
//   a listing  lines, flat quadruples: text, origin or -1, indent, address or -1;
//              functions: [first line, end line, name, symbol if it is a kernel]
//   kernels    [symbol, name, registers, shared, stack, spilled]; -1 is unknown
//   steps      [name, seconds, failed]
//   flames     [depth, start, duration, kind, name], in microseconds
// Text from the dump only ever reaches the page through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const [sourceName, arch, toolchain, whyNoFlames] = data.about;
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
for (const name of ["nvvm", "ptx", "sass"]) {
  const lines = data.stages[name].lines ?? [];
  for (let i = 1; i < lines.length; i += 4) placesWithCode.add(ownPlaces[lines[i]]);
}

// What a pane shows: rows of {text, gutter, indent, place, chain}, where a heading has only its text.
function sourceRows(file) {
  return files[file].lines.map((text, index) => {
    const place = placeOf(file, index + 1);
    return {text, gutter: index + 1, indent: 0, place, chain: [place]};
  });
}

// With a kernel's symbol, the other kernels are left out; the functions that it may call stay.
function listingRows(listing, kernel) {
  const rows = [];
  const addLines = (first, end) => {
    for (let i = first * 4; i < end * 4; i += 4) {
      const origin = listing.lines[i + 1], address = listing.lines[i + 3];
      const place = ownPlaces[origin] ?? NOWHERE;
      const gutter = address >= 0 ? address.toString(16).padStart(4, "0") : place === NOWHERE ? "" : lineOf(place);
      rows.push({text: data.texts[listing.lines[i]], gutter, indent: listing.lines[i + 2], place, chain: chains[origin]});
    }
  };
  const addFunction = ([first, end, name]) => {
    rows.push({text: name, heading: true, place: NOWHERE});
    addLines(first, end);
  };
  if (kernel && listing.functions.length) {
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

function element(tag, className, text) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  return node;
}
