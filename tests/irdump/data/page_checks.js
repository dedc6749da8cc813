// Uses the page of row_sum.cu as a person would, and leaves "passed" or the first failure in its title.
try {
  const check = (holds, what) => { if (!holds) throw new Error(what); };
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const [source, ir, ptx, sass] = all(".pane");
  const texts = (pane, selector = ".row") => all(selector, pane).map(row => row.textContent).join("\n");
  const send = (node, type) => node.dispatchEvent(new Event(type, {bubbles: true}));
  const type = (id, value) => { const input = document.getElementById(id); input.value = value; send(input, "input"); };

  check(document.title === "row_sum.cu - irdump", "the title names the file");
  check(texts(source).includes('\x3c/script>\x3cscript>hacked = 1\x3c/script>\x3c!-- <img src=x> "\\ é'), "source stays text");
  check(!window.hacked && !document.querySelector("img"), "source is not markup");

  all("#kernels button").find(button => button.title === "row_sum<int, 2>").click();
  check(texts(ptx).includes("ld.global.u32") && !texts(ptx).includes("f32"), "the kernel list filters");
  all("#kernels button").find(button => button.title === "row_sum<float, 4>").click();

  const barrier = all(".row", source).find(row => row.textContent.includes("__syncthreads"));
  send(barrier, "mouseover");
  barrier.click();
  check(/^14\s*bar\.sync\s+0;$/.test(texts(ptx, ".linked")), "a source line lights its PTX");
  check(texts(sass, ".linked").includes("BAR.SYNC") && texts(ir, ".linked").includes("call"), "and its SASS and IR");
  send(all(".row", sass).find(row => row.textContent.includes("STS")), "mouseover");
  check(texts(source, ".linked").includes("sums[threadIdx.x] = sum"), "SASS lights its source line");

  type("search", "LD.GLOBAL");
  check(document.getElementById("match-count").textContent === "1 of 4", "search counts matches");
  check(all("mark", ptx).length === 4, "search marks matches");
  type("search", "([");
  check(document.getElementById("match-count").textContent === "0 found", "search takes text, not patterns");
  type("search", "");

  check(!texts(ir).includes("alloca"), "the final IR has no allocas");
  type("pass", 0);
  check(texts(ir).includes("alloca"), "the slider goes back to before the passes");

  document.getElementById("toggle-flames").click();
  const canvas = document.getElementById("flame-canvas"), box = canvas.getBoundingClientRect();
  const middle = {clientX: box.left + box.width / 4, clientY: box.top + 5};
  canvas.dispatchEvent(new MouseEvent("mousemove", middle));
  const detail = document.getElementById("flame-detail").textContent;
  if (data.flames.length) {
    check(canvas.getContext("2d").getImageData(0, 5, canvas.width, 1).data.some(Boolean), "the flame graph is drawn");
    check(/ ms, /.test(detail), "a bar tells its time");
  } else {
    check(detail.includes("time trace"), "the page says why it has no flame graph");
  }

  const paper = getComputedStyle(document.body).backgroundColor;
  document.getElementById("toggle-theme").click();
  check(getComputedStyle(document.body).backgroundColor !== paper, "the theme changes");
  document.title = "passed";
} catch (failure) {
  document.title = `not so: ${failure.message}`;
}
