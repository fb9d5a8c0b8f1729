// Paints the GPU-by-time map from the data that src/html/map.rs embeds in the page.
// Names come from outside, so they only ever reach the page as text nodes.

/**
 * @typedef {object} Data
 * @property {number} start Milliseconds since 1970.
 * @property {number} length Milliseconds.
 * @property {boolean} dated
 * @property {number} tick The milliseconds in which spans count time.
 * @property {boolean} exact False where the ledger was merged into cells of one tick.
 * @property {[name: string, meaning: string, waste: boolean][]} causes
 * @property {[owner: string, job: string][]} holders
 * @property {{name: string, host: string, model: string, spans: number[]}[]} lanes
 *
 * @typedef {{start: number, end: number, cause: number, holder: number}} Span Milliseconds from the start.
 * @typedef {{name: string, host: string, model: string, spans: Span[]}} Lane
 * @typedef {{x: number, y: number, width: number, height: number}} Rectangle
 * @typedef {Rectangle & {lane: Lane, span: Span, layer: number, opacity: number}} Box
 */

const MOST_HEIGHT = 720;
const LABEL_HEIGHT = 14;
/** Layers, in the order painted. The upper two are kept visible however short they are. */
const [DIMMED, PLAIN, WASTE, PICKED] = [0, 1, 2, 3];

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (byId("map-canvas"));
const filter = /** @type {HTMLInputElement} */ (byId("map-filter"));
const tip = byId("map-tip");
const buttons = [...byId("map").querySelectorAll("button")];

/** @type {Data} */
const data = JSON.parse(byId("map-data").textContent ?? "");
/** @type {Lane[]} */
const lanes = data.lanes.map((lane) => ({ ...lane, spans: decode(lane.spans) }));
/** What was painted, bottom first, in the canvas's pixels. @type {Box[]} */
let boxes = [];
/** The name of the cause that the legend picks out, if any. */
let picked = "";

/** @param {number[]} numbers */
function decode(numbers) {
  const spans = [];
  for (let at = 0, end = 0; at < numbers.length; at += 4) {
    const start = end + numbers[at] * data.tick;
    end = start + numbers[at + 1] * data.tick;
    spans.push({ start, end: Math.min(end, data.length), cause: numbers[at + 2], holder: numbers[at + 3] });
  }
  return spans;
}

/**
 * @param {string} text
 * @param {string} [className]
 * @param {string} [tag]
 */
function element(text, className = "", tag = "div") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** The lanes that the filter leaves, each with a test of which of its spans match. */
function matching() {
  const query = filter.value.trim().toLowerCase();
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(query);
  const holders = data.holders.map((names) => names.some(has));
  const causes = data.causes.map(([name]) => has(name));
  return lanes.flatMap((lane) => {
    const whole = has(lane.name) || has(lane.model);
    const matches = (/** @type {Span} */ span) => whole || holders[span.holder] || causes[span.cause];
    return lane.spans.some(matches) ? [{ lane, matches }] : [];
  });
}

/**
 * Names every GPU where there is room, and otherwise as many hosts as fit.
 * @param {Lane[]} shown
 * @param {number} laneHeight
 */
function label(shown, laneHeight) {
  const roomy = laneHeight >= LABEL_HEIGHT;
  /** @type {{text: string, top: number}[]} */
  const labels = [];
  shown.forEach((lane, row) => {
    const top = row * laneHeight;
    const first = roomy || !lane.host || lane.host !== shown[row - 1]?.host;
    const clear = roomy || top >= (labels.at(-1)?.top ?? -Infinity) + 2 * LABEL_HEIGHT;
    const inside = row === 0 || top + LABEL_HEIGHT <= shown.length * laneHeight;
    if (first && clear && inside) labels.push({ text: roomy ? lane.name : lane.host || lane.name, top });
  });
  const elements = labels.map(({ text, top }, at) => {
    const name = element(text);
    name.style.height = `${(labels[at + 1]?.top ?? shown.length * laneHeight) - top}px`;
    name.style.lineHeight = `${Math.max(laneHeight, LABEL_HEIGHT)}px`;
    return name;
  });
  byId("map-labels").replaceChildren(...elements);
}

/**
 * @param {ReturnType<typeof matching>} shown
 * @param {number} laneHeight In CSS pixels.
 * @param {number} density Canvas pixels to a CSS pixel.
 */
function layOut(shown, laneHeight, density) {
  const across = (/** @type {number} */ time) => Math.round((time / data.length) * canvas.width);
  const down = (/** @type {number} */ row) => Math.round(row * laneHeight * density);
  const [thinnest, narrowest] = [Math.ceil(density), Math.ceil(2 * density)];
  /** @type {Box[]} */
  const all = [];
  shown.forEach(({ lane, matches }, row) => {
    const endsHost = lane.host !== shown[row + 1]?.lane.host;
    const gap = (laneHeight >= 10 ? thinnest : 0) + (laneHeight >= 3 && endsHost ? thinnest : 0);
    /** The previous span's box, if a sliver may be blended into it. @type {Box | undefined} */
    let ground;
    for (const span of lane.spans) {
      const [name, , waste] = data.causes[span.cause];
      const dimmed = !matches(span) || (picked !== "" && picked !== name);
      const layer = dimmed ? DIMMED : picked ? PICKED : waste ? WASTE : PLAIN;
      const width = Math.max(across(span.end) - across(span.start), layer >= WASTE ? narrowest : 0);
      const height = Math.max(down(row + 1) - down(row) - gap, layer >= WASTE ? narrowest : 0);
      const x = Math.min(across(span.start), canvas.width - width);
      const y = Math.min(down(row), canvas.height - height);
      const box = { x, y, width, height, lane, span, layer, opacity: layer === DIMMED ? 0.14 : 1 };
      const pixels = ((span.end - span.start) / data.length) * canvas.width;
      if (ground?.layer === layer && layer <= PLAIN && pixels < 1 && ground.span.end === span.start) {
        // Rounding would turn regular checkpoints into a few bold lines at random; this shows each, faintly.
        ground.width += width;
        Object.assign(box, { width: 1, opacity: box.opacity * pixels });
      }
      if (box.width > 0 && height > 0) all.push(box);
      ground = pixels >= 1 ? box : undefined;
    }
  });
  // Within a layer the short go over the long, which can spare the pixels.
  return all.sort((a, b) => a.layer - b.layer || b.width - a.width || b.opacity - a.opacity);
}

function paint() {
  const shown = matching();
  const laneHeight = Math.min(Math.max(Math.min(Math.floor(420 / shown.length), 26), 4), MOST_HEIGHT / shown.length);
  const total = lanes.length.toLocaleString("en");
  byId("map-count").textContent = shown.length < lanes.length ? `${shown.length.toLocaleString("en")} of ${total}` : "";
  // The labels take their width first, and the canvas has the rest.
  label(shown.map(({ lane }) => lane), laneHeight);
  const density = window.devicePixelRatio;
  const height = Math.max(shown.length * laneHeight, 26);
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * density);
  canvas.height = Math.round(height * density);

  const style = getComputedStyle(canvas);
  const colours = data.causes.map(([name]) => style.getPropertyValue(`--${name}`));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  boxes = layOut(shown, laneHeight, density);
  for (const box of boxes) {
    context.globalAlpha = box.opacity;
    context.fillStyle = colours[box.span.cause];
    context.fillRect(box.x, box.y, box.width, box.height);
  }
}

/** @param {number} length Milliseconds. */
function duration(length) {
  const [seconds, minutes] = [length / 1000, Math.round(length / 60_000)];
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  return minutes < 120 ? `${minutes} min` : `${Number((minutes / 60).toFixed(1))} h`;
}

/** @param {Span} span */
function period({ start, end }) {
  if (!data.dated) return `+${duration(start)} to +${duration(end)}`;
  const digits = end - start < 3_600_000 ? 19 : 16;
  const [from, to] = [start, end].map((at) => new Date(data.start + at).toISOString().slice(0, digits).split("T"));
  return `${from.join(" ")} to ${from[0] === to[0] ? to[1] : to.join(" ")} UTC`;
}

/** @param {Box} box */
function describe({ lane, span }) {
  const [name, meaning] = data.causes[span.cause];
  const [owner, job] = data.holders[span.holder];
  const swatch = element("", "swatch", "i");
  swatch.style.setProperty("--c", `var(--${name})`);
  const cause = element("");
  cause.append(swatch, element(name, "", "b"), `: ${meaning}`);
  const overlapping = lane.spans.filter((other) => other.start < span.end && span.start < other.end);
  const others = new Set(overlapping.map((other) => other.holder)).size - 1;
  return [
    cause,
    element(`${owner || "no owner"}${job && ` (job ${job})`}${others > 0 ? `, shared with ${others} more` : ""}`),
    element([lane.name, lane.model].filter(Boolean).join(" · "), "quiet"),
    element(`${data.exact ? "" : "about "}${period(span)} · ${duration(span.end - span.start)}`, "quiet"),
  ];
}

/** @param {PointerEvent} event */
function point(event) {
  const frame = canvas.getBoundingClientRect();
  const x = ((event.clientX - frame.left) / frame.width) * canvas.width;
  const y = ((event.clientY - frame.top) / frame.height) * canvas.height;
  const under = (/** @type {number} */ slack) =>
    boxes.findLast((box) => box.x <= x && x < box.x + box.width && box.y <= y && y < box.y + box.height + slack);
  // The gap below a lane counts as the lane, or the tooltip would flicker on the way down.
  const box = under(0) ?? under(4 * window.devicePixelRatio);
  tip.hidden = !box;
  if (!box) return;
  tip.replaceChildren(...describe(box));
  const right = document.documentElement.clientWidth - tip.offsetWidth - 6;
  const above = event.clientY - tip.offsetHeight - 14;
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, right), 6)}px`;
  tip.style.top = `${above > 0 ? above : event.clientY + 18}px`;
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    picked = picked === button.dataset.cause ? "" : (button.dataset.cause ?? "");
    for (const each of buttons) each.setAttribute("aria-pressed", String(each.dataset.cause === picked));
    paint();
  });
}
filter.addEventListener("input", paint);
canvas.addEventListener("pointermove", point);
canvas.addEventListener("pointerdown", point);
// A finger leaves as soon as it lifts, so its tooltip stays until the next touch or scroll.
canvas.addEventListener("pointerleave", (event) => (tip.hidden ||= event.pointerType !== "touch"));
document.addEventListener("pointerdown", (event) => (tip.hidden ||= event.target !== canvas));
window.addEventListener("scroll", () => (tip.hidden = true));
window.addEventListener("resize", paint);
for (const medium of ["(prefers-color-scheme: dark)", "print"]) matchMedia(medium).addEventListener("change", paint);

if (!data.exact) byId("map-grain").textContent = `Time is merged into steps of ${duration(data.tick)}; the ledger is exact.`;
paint();
