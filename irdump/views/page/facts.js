// What is known of each source line and instruction: counts, live registers, spills and a profile's samples.
const noFacts = () => ({instructions: 0, live: -1, spills: 0, executed: 0, samples: 0, stalls: data.reasons.map(() => 0)});

function factsOfNote([live, spills, executed = 0, ...stalls] = [-1, 0]) {
  return {instructions: 1, live, spills, executed, samples: stalls.reduce((sum, count) => sum + count, 0), stalls};
}

function addFacts(sum, facts) {
  for (const key of ["instructions", "spills", "executed", "samples"]) sum[key] += facts[key];
  sum.live = Math.max(sum.live, facts.live);
  facts.stalls.forEach((count, reason) => { sum.stalls[reason] += count; });
}

// The sums over one kernel's SASS. Code that was inlined into a line counts for that line too.
class Totals {
  constructor(rows) {
    this.whole = noFacts();
    this.lines = new Map();
    for (const row of rows.filter(row => row.facts)) {
      addFacts(this.whole, row.facts);
      for (const place of new Set(row.chain)) {
        if (!this.lines.has(place)) this.lines.set(place, noFacts());
        addFacts(this.lines.get(place), row.facts);
      }
    }
  }

  // An instruction has facts of its own, and any other row those of its source line.
  of(row) {
    return row.facts ?? this.lines.get(row.place);
  }

  share(facts) {
    return facts?.samples ? 100 * facts.samples / this.whole.samples : 0;
  }

  describe(facts) {
    if (!facts) return "";
    const parts = facts.instructions > 1 ? [`${facts.instructions} instructions`] : [];
    if (facts.live >= 0) parts.push(`${facts.live} live registers`);
    if (facts.spills) parts.push(facts.instructions > 1 ? `${facts.spills} spills` : "a spill");
    if (facts.executed) parts.push(`${facts.executed.toLocaleString("en")} executions`);
    const stalls = facts.stalls.map((count, reason) => [count, reason]).filter(([count]) => count * 20 > facts.samples)
      .sort((a, b) => b[0] - a[0]).map(([count, reason]) => `${Math.round(100 * count / facts.samples)}% ${data.reasons[reason]}`);
    if (facts.samples) parts.push(`${this.share(facts).toFixed(1)}% of the samples: ${stalls.join(", ")}`);
    return parts.join(", ");
  }

  // The narrow columns beside a row. In IR, only the first of a source line's rows has the number.
  cells(row, previous, columns) {
    const facts = this.of(row), share = this.share(facts), cells = [];
    if (this.whole.samples) {
      const repeats = !row.facts && previous?.place === row.place;
      const cell = element("span", "cell samples", share && !repeats ? `${share.toFixed(share < 9.95 ? 1 : 0)}%` : "");
      cell.style.setProperty("--heat", Math.sqrt(share / 100));
      cells.push(cell);
    }
    if (columns.includes("count")) cells.push(element("span", "cell count", facts?.instructions ?? ""));
    if (columns.includes("live") && this.whole.live >= 0)
      cells.push(element("span", `cell live${facts?.live === this.whole.live ? " peak" : ""}`, facts?.live >= 0 ? facts.live : ""));
    if (columns.includes("live") && this.whole.spills) cells.push(element("span", "cell spill", facts?.spills ? "\u25cf" : ""));
    return cells;
  }

  legend(columns) {
    return [this.whole.samples && "samples", columns.includes("count") && this.whole.instructions && "instructions",
      columns.includes("live") && this.whole.live >= 0 && "live", columns.includes("live") && this.whole.spills && "spills"].filter(Boolean);
  }
}
