// Draws each figure from the JSON inside it (see charts.py), and again whenever a controller is ticked.

const WIDTH = 340, HEIGHT = 240; // of a panel, which the page then scales
const LEFT = 56, RIGHT = WIDTH - 12, TOP = 24, BOTTOM = HEIGHT - 40; // the edges of its plotting area
const ROW = 7; // the height of a row of crosses
const MARGIN = 0.05; // of the range, at each end

/** Gives an element its attributes and children. Strings become text, never markup. */
function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const svg = (tag, ...rest) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The middle of the values, and a span that holds them all. */
function extent(all) {
  const values = all.filter(Number.isFinite);
  if (!values.length) return { middle: 0.5, span: 1 };
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  return { middle: (low + high) / 2, span: Math.max(high - low, Math.abs(high) / 100, 1e-6) * (1 + 2 * MARGIN) };
}

/** Maps values to the pixels `from` and `to`, with round ticks. Small distances are labelled in millimetres. */
function axis({ middle, span }, from, to, label, log = false) {
  const low = middle - span / 2, high = middle + span / 2;
  const power = 10 ** Math.floor(Math.log10(span / 6));
  const step = log ? Math.ceil(span / 7) : power * [1, 2, 5, 10].find((each) => each * power >= span / 6);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(log ? 10 ** (n * step) : n * step);
  const inMillimetres = label.endsWith("(m)") && (log || Math.max(-low, high) < 0.1);
  const text = (value) => {
    const shown = Number((value * (inMillimetres ? 1000 : 1)).toPrecision(6));
    return shown && (Math.abs(shown) < 1e-3 || Math.abs(shown) >= 1e6) ? shown.toExponential() : String(shown);
  };
  const at = (value) => from + (((log ? Math.log10(value) : value) - low) / span) * (to - from);
  return { at, ticks, text, label: inMillimetres ? label.replace(/\(m\)$/, "(mm)") : label };
}

/** The axes that fit the shown curves. Failed flights count only if there is nothing else to see. */
function axesOf(panel, curves, top) {
  const sound = curves.filter((curve) => !curve.failed);
  const fitted = [...(sound.some((curve) => curve.x.length) ? sound : curves), ...(panel.target ? [panel.target] : [])];
  const x = extent([...fitted.flatMap((curve) => curve.x), ...curves.flatMap((curve) => curve.failed_at)]);
  const y = extent(fitted.flatMap((curve) => (panel.log ? curve.y.map(Math.log10) : curve.y)));
  if (panel.log) y.span = Math.max(y.span, 2); // two decades always hold two ticks
  if (panel.equal) {
    const scale = Math.max(x.span / (RIGHT - LEFT), y.span / (BOTTOM - TOP));
    [x.span, y.span] = [scale * (RIGHT - LEFT), scale * (BOTTOM - TOP)];
  }
  return [axis(x, LEFT, RIGHT, panel.x_label), axis(y, BOTTOM, top, panel.y_label, panel.log)];
}

function drawPanel(panel, lines) {
  const shown = lines.map((line, index) => ({ ...line, ...panel.curves[index] })).filter((each) => ticked.get(each.name));
  // Draws that failed have no value, so they go in a band above the curves, with a row for each controller.
  const banded = shown.filter((curve) => curve.failed_at.length), band = banded.length && ROW * banded.length + 4;
  const [x, y] = axesOf(panel, shown, TOP + band);
  const segment = (curve, i) => {
    if (curve.y[i] === null) return ""; // a break in the line
    const point = `${x.at(curve.x[i]).toFixed(1)} ${y.at(curve.y[i]).toFixed(1)}`;
    return curve.y[i - 1] == null ? `M${point}h0` : `L${point}`; // h0 shows a lone point as a dot
  };
  const path = (curve) => curve.y.map((_, i) => segment(curve, i)).join("");
  const cross = (across, up) => `M${clamp(across, LEFT, RIGHT) - 3} ${clamp(up, TOP, BOTTOM) - 3}l6 6m0 -6l-6 6`;
  const grid = [...x.ticks.map((at) => `M${x.at(at)} ${TOP}V${BOTTOM}`), ...y.ticks.map((at) => `M${LEFT} ${y.at(at)}H${RIGHT}`)];

  // A nested svg clips what it holds, and needs no id as a clipPath would.
  const [width, height] = [RIGHT - LEFT, BOTTOM - TOP];
  const area = svg("svg", { x: LEFT, y: TOP, width, height, viewBox: `${LEFT} ${TOP} ${width} ${height}` });
  if (panel.target) area.append(svg("path", { class: "target", d: path(panel.target) }));
  const failures = [];
  if (band) {
    failures.push(svg("rect", { x: LEFT, y: TOP, width, height: band }));
    failures.push(svg("text", { x: LEFT - 4, y: TOP + band / 2 + 4, "text-anchor": "end" }, "failed"));
  }
  for (const curve of shown) {
    const style = `--colour: ${curve.colour}`, name = () => svg("title", {}, curve.name);
    area.append(svg("path", { class: `curve ${curve.dashed ? "dashed" : ""}`, opacity: curve.failed ? 0.45 : 1, style, d: path(curve) }, name()));
    const crosses = curve.failed_at.map((at) => cross(x.at(at), TOP + 2 + ROW * (banded.indexOf(curve) + 0.5)));
    if (curve.failed) crosses.push(curve.x.length ? cross(x.at(curve.x.at(-1)), y.at(curve.y.at(-1))) : cross(LEFT, TOP));
    if (crosses.length) failures.push(svg("path", { class: "failure", style, d: crosses.join("") }, name()));
  }
  const centre = (LEFT + RIGHT) / 2;
  return svg(
    "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${panel.title}: ${y.label} against ${x.label}` },
    svg("path", { class: "grid", d: grid.join("") }), area, ...failures,
    svg("text", { class: "title", x: centre, y: TOP - 9 }, panel.title),
    svg("text", { x: centre, y: HEIGHT - 6 }, x.label),
    svg("text", { transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)` }, y.label),
    ...x.ticks.map((at) => svg("text", { class: "x", x: x.at(at), y: BOTTOM + 15 }, x.text(at))),
    ...y.ticks.map((at) => svg("text", { class: "y", x: LEFT - 4, y: y.at(at) + 4, "text-anchor": "end" }, y.text(at))),
  );
}

const ticked = new Map(); // by the controller's name, for the whole page
const redraws = [...document.querySelectorAll("figure")].map((figure) => {
  const { lines, panels } = JSON.parse(figure.querySelector("script").textContent);
  const legend = html("div", { class: "legend" }), drawing = html("div", { class: "panels" });
  const boxes = lines.map(({ name, colour, dashed, ticked: atFirst }) => {
    const box = html("input", { type: "checkbox" });
    box.addEventListener("change", () => {
      ticked.set(name, box.checked);
      for (const redraw of redraws) redraw();
    });
    ticked.set(name, atFirst);
    legend.append(html("label", { class: dashed ? "dashed" : "", style: `--colour: ${colour}` }, box, name));
    return box;
  });
  figure.prepend(legend, drawing);
  return () => {
    lines.forEach((line, index) => (boxes[index].checked = ticked.get(line.name)));
    drawing.replaceChildren(...panels.map((panel) => drawPanel(panel, lines)));
  };
});
for (const redraw of redraws) redraw();

// The plots have moved whatever the address points to.
document.getElementById(decodeURIComponent(location.hash.slice(1)))?.scrollIntoView();
