// The list of hot spots, and regions made from what the model has found.

import { cloneTemplate, formatLift, formatShare, getElement, renderList, setText } from "./dom.js";
import { getAnalysis } from "./results.js";
import * as state from "./state.js";

const MAX_SPOTS = 6;
const MAX_SPOTS_PER_SCREEN = 3;
const MAX_TEXT_BLOCKS = 12;

/** Return the hot spots in order of screen, each with its `rank` on that screen. */
export function listHotSpots(analysis) {
  const screens = analysis?.screens ?? [];
  const maxCount = screens.length > 1 ? MAX_SPOTS_PER_SCREEN : MAX_SPOTS;
  return screens.flatMap(({ regions }) => regions.slice(0, maxCount).map((spot, index) => ({ ...spot, rank: index + 1 })));
}

/** Add `[name, box]` entries as regions, but for boxes that a region has already. */
function addNewRegions(variant, entries) {
  const boxes = state.getRegionsIn(variant).map((region) => String(region.boxes[variant.id]));
  const newEntries = entries.filter(([, box]) => !boxes.includes(String(box)));
  if (newEntries.length) state.recordUndoStep();
  for (const [name, box] of newEntries) state.addRegion(variant, box, name);
}

export function renderSpots() {
  const variant = state.getActiveVariant();
  const { value: analysis, isLoading } = getAnalysis(variant);
  setText(getElement("spots-variant"), state.workspace.variants.length > 1 ? `of variant ${state.getLetter(variant)}` : "");
  getElement("spots").hidden = !analysis;
  renderList(getElement("spots"), listHotSpots(analysis), () => cloneTemplate("spot-template"), (row, spot) => {
    const [button, rank, bar, share, lift] = row.querySelectorAll("button, .pin, i, b, small");
    if (analysis.screens.length > 1 && spot.rank === 1) row.dataset.heading = `Shares of screen ${spot.screen}`;
    else delete row.dataset.heading;
    setText(rank, spot.rank);
    bar.style.width = `${100 * spot.share}%`;
    setText(share, formatShare(spot.share));
    setText(lift, formatLift(spot.lift));
    button.onclick = () => addNewRegions(variant, [[`Hot spot ${spot.rank}`, spot.box]]);
  });

  const entries = [
    ...(analysis?.faces ?? []).map((box, index) => [`Face ${index + 1}`, box]),
    ...(analysis?.text ?? []).slice(0, MAX_TEXT_BLOCKS).map((box, index) => [`Text ${index + 1}`, box]),
  ];
  getElement("detect").disabled = !analysis && isLoading;
  getElement("detect").onclick = () =>
    entries.length ? addNewRegions(variant, entries) : state.showError("The model finds no face or text in this image.");
}
