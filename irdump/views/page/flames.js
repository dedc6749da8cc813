// The device compile as a flame graph, with time running to the right. A click zooms in on a bar.
const BAR_HEIGHT = 18;
const FLAME_KINDS = {p: ["phase", 215], h: ["header", 140], b: ["function", 180], c: ["class template", 30], f: ["function template", 330]};

class Flames {
  constructor(canvas, detail) {
    this.bars = data.flames.map(([depth, start, duration, kind, name]) => ({depth, start, duration, kind, name}));
    this.whole = {start: 0, duration: this.bars.reduce((end, bar) => Math.max(end, bar.start + bar.duration), 1)};
    Object.assign(this, {canvas, detail, shown: this.whole, pattern: null});
    this.describe(undefined);
    canvas.addEventListener("mousemove", event => this.describe(this.barAt(event)));
    canvas.addEventListener("click", event => {
      const bar = this.barAt(event);
      this.shown = bar && bar !== this.shown ? bar : this.whole;
      this.draw();
    });
    new ResizeObserver(() => this.draw()).observe(canvas.parentElement);
  }

  barAt(event) {
    const time = this.shown.start + event.offsetX / this.canvas.clientWidth * this.shown.duration;
    const depth = Math.floor(event.offsetY / BAR_HEIGHT);
    return this.bars.find(bar => bar.depth === depth && bar.start <= time && time < bar.start + bar.duration);
  }

  describe(bar) {
    if (bar) this.detail.textContent = `${(bar.duration / 1000).toFixed(2)} ms, ${FLAME_KINDS[bar.kind]?.[0]}: ${bar.name}`;
    else if (this.bars.length) this.detail.textContent = "Click a bar to zoom in, and again to zoom out.";
    else this.detail.textContent = `No flame graph: ${data.whyNoFlames}.`;
  }

  draw() {
    const width = this.canvas.parentElement.clientWidth;
    if (!width) return;
    const height = (this.bars.reduce((deepest, bar) => Math.max(deepest, bar.depth), 0) + 1) * BAR_HEIGHT;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d"), theme = getComputedStyle(this.canvas);
    const [shade, ink, mark] = ["--flame", "--ink", "--mark"].map(name => theme.getPropertyValue(name));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px ui-monospace, Menlo, Consolas, monospace";
    const letterWidth = pen.measureText("m").width, scale = width / this.shown.duration;
    for (const bar of this.bars) {
      const left = Math.max(0, (bar.start - this.shown.start) * scale);
      const size = Math.min(width, (bar.start + bar.duration - this.shown.start) * scale) - left;
      if (size < 0.3) continue;
      pen.fillStyle = this.pattern?.test(bar.name) ? mark : `hsl(${FLAME_KINDS[bar.kind]?.[1] ?? 0} ${shade})`;
      pen.fillRect(left, bar.depth * BAR_HEIGHT, Math.max(size - 1, 0.5), BAR_HEIGHT - 1);
      const letters = Math.floor((size - 6) / letterWidth);
      if (letters < 3) continue;
      pen.fillStyle = ink;
      const label = bar.kind === "h" ? bar.name.slice(bar.name.lastIndexOf("/") + 1) : bar.name;
      pen.fillText(label.slice(0, letters), left + 3, bar.depth * BAR_HEIGHT + 12);
    }
  }
}
