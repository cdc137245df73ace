// The toolbar (view, legend and zoom) and the prediction settings.

import { getElement, renderList, setText, setValue } from "./dom.js";
import { clamp } from "./geometry.js";
import { getLegend, getModels } from "./results.js";
import { updateWorkspace, workspace } from "./state.js";

const [MIN_ZOOM, MAX_ZOOM] = [0.25, 8];

/** Return the legend's entries: texts, and swatches as `{colors}`. */
function listLegendEntries({ heat, contours }) {
  return {
    overlay: ["Less", { colors: heat }, "More attention"],
    fog: ["Unnoticed", { colors: ["#0e0e18", "#fff"] }, "Noticed"],
    contours: ["Attention inside:", ...contours.flatMap(({ share, color }) => [{ colors: [color] }, `${100 * share}%`])],
    mask: [{ colors: ["#fff"] }, "Salient object", { colors: ["#000"] }, "Background"],
  }[workspace.view];
}

function renderLegend() {
  const { value: legend } = getLegend();
  const elements = ((legend && listLegendEntries(legend)) ?? []).map((entry) => {
    if (!entry.colors) return Object.assign(document.createElement("span"), { textContent: entry });
    const swatch = document.createElement("i");
    swatch.classList.toggle("ramp", entry.colors.length > 1);
    swatch.style.background = `linear-gradient(to right, ${[entry.colors[0], ...entry.colors]}), #fff`;
    return swatch;
  });
  getElement("legend").replaceChildren(...elements);
}

export function renderControls() {
  const showsCrops = workspace.view === "crops";
  getElement("views").querySelector(`[value=${workspace.view}]`).checked = true;
  getElement("zoom").hidden = getElement("legend").hidden = showsCrops;
  getElement("add-size").hidden = !showsCrops;
  setText(getElement("zoom-fit"), workspace.zoom === 1 ? "Fit" : `${Math.round(100 * workspace.zoom)}%`);
  renderLegend();
  renderList(getElement("model"), getModels().value ?? [], () => new Option(), (option, { name, summary }) => {
    option.value = name;
    setText(option, `${name}: ${summary}`);
  });
  setValue(getElement("model"), workspace.model);
  setValue(getElement("viewport"), workspace.viewport);
  setValue(getElement("content-type"), workspace.contentType);
  getElement("content-type").disabled = workspace.model !== "gaze";
}

/** Set the zoom, and keep the middle of each pane on the same point of its image. */
function setZoom(zoom) {
  const scrollers = [...document.querySelectorAll(".scroller")];
  const centers = scrollers.map((scroller) => [
    (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth,
    (scroller.scrollTop + scroller.clientHeight / 2) / scroller.scrollHeight,
  ]);
  updateWorkspace({ zoom: clamp(Math.abs(zoom - 1) < 0.01 ? 1 : zoom, MIN_ZOOM, MAX_ZOOM) });
  requestAnimationFrame(() =>
    scrollers.forEach((scroller, index) => {
      const [x, y] = centers[index];
      scroller.scrollTo(x * scroller.scrollWidth - scroller.clientWidth / 2, y * scroller.scrollHeight - scroller.clientHeight / 2);
    }),
  );
}

getElement("zoom-in").onclick = () => setZoom(workspace.zoom * Math.SQRT2);
getElement("zoom-out").onclick = () => setZoom(workspace.zoom / Math.SQRT2);
getElement("zoom-fit").onclick = () => setZoom(1);
getElement("views").onchange = ({ target }) => updateWorkspace({ view: target.value });
getElement("model").onchange = ({ target }) => updateWorkspace({ model: target.value });
getElement("content-type").onchange = ({ target }) => updateWorkspace({ contentType: target.value });
getElement("viewport").onchange = ({ target }) => {
  if (target.reportValidity()) updateWorkspace({ viewport: target.value.trim() });
};
