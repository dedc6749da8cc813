// Uses the page of the Triton matmul with its profile, and leaves "passed" or the first failure in its title.
try {
  const check = (holds, what) => { if (!holds) throw new Error(what); };
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const [source, ...stages] = all(".pane"), sass = stages.at(-1);
  const texts = (pane, selector) => all(selector, pane).map(row => row.textContent).join("\n");
  const send = (node, type) => node.dispatchEvent(new Event(type, {bubbles: true}));
  const search = document.getElementById("search"), count = document.getElementById("match-count");
  const type = value => { search.value = value; send(search, "input"); };

  const dot = all(".row", source).find(row => row.textContent.includes("tl.dot"));
  dot.click();
  send(dot, "mouseover");
  ["tt.dot", "warp_group_dot", "wgmma", "wgmma", "HGMMA"].forEach((word, index) => {
    check(texts(stages[index], ".linked").includes(word), `tl.dot lights ${word} in pane ${index}`);
    check(texts(stages[index], ".linked .samples").includes("%"), `pane ${index} has samples`);
  });
  check(/live registers.* of the samples: \d+% /.test(document.getElementById("status").textContent), "the status has stall reasons");
  check(dot.querySelector(".count").textContent > 4 && dot.querySelector(".live").textContent > 32, "a line has its counts");
  check(sass.querySelector(".arrow.back"), "the loop has an arrow");

  document.querySelector("#insights .loop button").click();
  check(texts(source, ".linked").includes("for k in"), "a loop leads to its line");

  type("STG");
  search.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
  check(count.textContent === "2 of 4", "Enter goes on");
  type("STG.E.1");
  check(count.textContent === "2 of 4", "typing keeps its place");
  check(texts(source, ".linked").includes("tl.store") && texts(stages[3], ".linked"), "the other panes follow the hit");
  document.title = "passed";
} catch (failure) {
  document.title = `not so: ${failure.message}`;
}
