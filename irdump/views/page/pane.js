// A scrolling list that holds elements only for the rows in sight, so that its cost is the same at any length.
const ROW_HEIGHT = 18;
const SPARE_ROWS = 12;
const LONGEST_ROW = 2000;
const LANE_WIDTH = 5;
const MOST_ARROWS = 60;

const KEYWORDS = "auto|bool|break|case|char|class|const|constexpr|continue|do|double|else|enum|extern|float|for|if|" +
  "inline|int|long|namespace|return|sizeof|static|struct|switch|template|typedef|typename|unsigned|using|void|while|" +
  "__global__|__device__|__host__|__shared__";
const NUMBER = String.raw`(?<number>\b\d[\w.]*)`;
const SYNTAX = {
  cxx: new RegExp(String.raw`(?<comment>//.*)|(?<symbol>"[^"]*"|^\s*#\w+)|(?<opcode>\b(?:${KEYWORDS})\b)|${NUMBER}`, "g"),
  python: new RegExp(String.raw`(?<comment>#.*)|(?<symbol>"[^"]*"|'[^']*'|^\s*@[\w.]+)|` +
    String.raw`(?<opcode>\b(?:and|as|def|elif|else|for|from|if|import|in|not|or|return|while|with)\b)|${NUMBER}`, "g"),
  assembly: new RegExp(String.raw`(?<symbol>^\S+:$)|(?<opcode>(?<=^|^@\S+ |^%\S+ = )[A-Za-z][\w.:]*)|` +
    String.raw`(?<register>%[\w.]+|\bU?[RP](?:\d+|Z|T)\b)|(?<plain>[A-Za-z_$][\w.]*)|${NUMBER}`, "g"),
};

function appendHighlighted(parent, text, syntax) {
  let done = 0;
  for (const match of text.matchAll(syntax)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] !== undefined);
    if (kind === "plain") continue;
    parent.append(text.slice(done, match.index), element("span", kind, match[0]));
    done = match.index + match[0].length;
  }
  parent.append(text.slice(done));
}

function appendMarked(parent, text, pattern) {
  text.split(pattern).forEach((part, index) => parent.append(index % 2 ? element("mark", "", part) : part));
}

// Gives each branch [from, to] a lane, so that shorter ones lie inside longer ones.
const MOST_LANES = 6;
function layOutBranches(branches, rowCount) {
  const lanes = Array.from({length: MOST_LANES}, () => new Uint8Array(rowCount));
  const laid = branches.map(([from, to]) => ({from, to, first: Math.min(from, to), last: Math.max(from, to)}));
  for (const branch of laid.sort((a, b) => (a.last - a.first) - (b.last - b.first))) {
    const isFree = taken => !taken.subarray(branch.first, branch.last + 1).includes(1);
    branch.lane = lanes.findIndex((taken, lane) => lane === MOST_LANES - 1 || isFree(taken));
    lanes[branch.lane].fill(1, branch.first, branch.last + 1);
  }
  return laid;
}

class Pane {
  // `shared` has the linked place, the totals and the search pattern, and hears of the mouse through point() and pick().
  constructor(label, shared) {
    this.root = document.getElementById("pane-template").content.firstElementChild.cloneNode(true);
    this.select = this.root.querySelector("select");
    this.note = this.root.querySelector(".pane-note");
    this.scroller = this.root.querySelector(".scroller");
    this.extent = this.root.querySelector(".extent");
    this.window = this.root.querySelector(".rows");
    this.arrows = this.root.querySelector(".arrows");
    this.select.setAttribute("aria-label", label);
    Object.assign(this, {shared, rows: [], branches: [], drawn: new Map(), currentRow: -1});
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    const rowAt = event => this.rows[event.target.closest(".row")?.dataset.index];
    this.window.addEventListener("mouseover", event => shared.point(rowAt(event)));
    this.window.addEventListener("mouseleave", () => shared.point(undefined));
    this.window.addEventListener("click", event => shared.pick(rowAt(event), this));
  }

  // `columns` names the facts to show beside each row: "count", "live".
  show(rows, syntax, {missing, columns = [], branches = []} = {}) {
    Object.assign(this, {rows, syntax, missing, columns, currentRow: -1, branches: layOutBranches(branches, rows.length)});
    const lanes = this.branches.reduce((count, branch) => Math.max(count, branch.lane + 1), 0);
    this.extent.style.setProperty("--lanes", `${lanes && lanes * LANE_WIDTH + 8}px`);
    const widest = rows.reduce((width, row) => Math.max(width, row.text.length + (row.indent ?? 0)), 0);
    this.extent.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.extent.style.width = `${missing ? 0 : Math.min(widest, LONGEST_ROW) + 34}ch`;
    this.note.title = this.note.textContent = missing ? "" : [`${rows.length.toLocaleString("en")} lines`, ...this.shared.totals.legend(columns)].join(", ");
    this.redraw();
  }

  makeRow(index) {
    const row = this.rows[index];
    const node = element("div", row.heading ? "row heading" : "row");
    node.dataset.index = index;
    node.append(element("span", "gutter", row.gutter ?? ""), ...this.shared.totals.cells(row, this.rows[index - 1], this.columns),
      " ".repeat((row.indent ?? 0) / 2));
    const text = row.text.length > LONGEST_ROW ? `${row.text.slice(0, LONGEST_ROW)}...` : row.text;
    if (this.shared.pattern?.test(text)) appendMarked(node, text, this.shared.pattern);
    else if (row.heading) node.append(text);
    else appendHighlighted(node, text, this.syntax);
    if (placesWithCode.has(row.place)) {
      node.classList.add("banded");
      node.style.setProperty("--hue", (lineOf(row.place) * 137.5) % 360); // the golden angle keeps neighbours apart
    }
    node.classList.toggle("fresh", row.fresh === true);
    return node;
  }

  // Only the part in sight, since a browser draws no border of a million pixels.
  makeArrow(branch, first, end) {
    const arrow = element("div", `arrow ${branch.to < branch.from ? "back" : "forth"}`);
    const top = Math.max(branch.first, first - 1), bottom = Math.min(branch.last, end);
    arrow.style.cssText = `top: ${(top + 0.5) * ROW_HEIGHT}px; height: ${(bottom - top) * ROW_HEIGHT}px; ` +
      `width: ${(branch.lane + 1) * LANE_WIDTH + 4}px`;
    return arrow;
  }

  draw() {
    if (this.missing) {
      this.arrows.replaceChildren();
      this.window.style.transform = "";
      this.window.replaceChildren(element("div", "missing", `Not in this dump: ${this.missing}.`));
      return;
    }
    const top = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const first = Math.max(0, top - SPARE_ROWS);
    const end = Math.min(this.rows.length, top + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + SPARE_ROWS);
    const drawn = new Map();
    for (let index = first; index < end; index++) drawn.set(index, this.drawn.get(index) ?? this.makeRow(index));
    this.drawn = drawn;
    this.window.style.transform = `translateY(${first * ROW_HEIGHT}px)`;
    this.window.replaceChildren(...drawn.values());
    this.arrows.replaceChildren(...this.branches.filter(branch => branch.first < end && branch.last >= first)
      .slice(0, MOST_ARROWS).map(branch => this.makeArrow(branch, first, end)));
    this.markLinked();
  }

  redraw() {
    this.drawn = new Map();
    this.draw();
  }

  markLinked() {
    for (const [index, node] of this.drawn) {
      node.classList.toggle("linked", this.rows[index].chain?.includes(this.shared.place) ?? false);
      node.classList.toggle("current", index === this.currentRow);
    }
  }

  reveal(index) {
    const offset = index * ROW_HEIGHT - this.scroller.scrollTop;
    if (index >= 0 && (offset < 0 || offset > this.scroller.clientHeight - 2 * ROW_HEIGHT))
      this.scroller.scrollTop = index * ROW_HEIGHT - this.scroller.clientHeight / 3;
    this.draw();
  }

  get topRow() {
    return Math.ceil(this.scroller.scrollTop / ROW_HEIGHT);
  }

  revealPlace(place) {
    this.reveal(this.rows.findIndex(row => row.chain?.includes(place)));
  }
}
