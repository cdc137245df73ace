// The cards of the Crops view.

import { cloneTemplate, downloadBlob, formatShare, getElement, renderList, setText, showBlob } from "./dom.js";
import { getCrop } from "./results.js";
import { session, updateWorkspace, workspace } from "./state.js";

export function renderCrops(container, variant) {
  const shapes = workspace.sizes.map((id) => ({ id }));
  renderList(container, shapes, () => cloneTemplate("crop-template"), (card, { id: shape }) => {
    const { value: crop, isLoading, error } = getCrop(variant, shape);
    const [image, title, note, download, remove] = card.querySelectorAll("img, b, small, button");
    // A task in progress may be about to replace the image.
    const isBusy = isLoading || session.tasks.size > 0;
    card.ariaBusy = isBusy;
    showBlob(image, crop?.blob);
    image.alt = `The ${shape} crop`;
    image.classList.toggle("is-stale", isBusy);
    setText(title, shape);
    setText(note, isBusy ? "Cropping…" : (error?.message ?? `keeps ${formatShare(crop.kept)}`));
    download.disabled = isBusy || !crop;
    download.ariaLabel = `Download ${shape}`;
    download.onclick = () => downloadBlob(crop.blob, crop.name);
    remove.ariaLabel = `Remove ${shape}`;
    remove.onclick = () => updateWorkspace({ sizes: workspace.sizes.filter((size) => size !== shape) });
  });
}

getElement("add-size").onsubmit = (event) => {
  event.preventDefault();
  const shape = getElement("size").value.trim().replace(/\s*[x×]\s*/i, "x");
  if (shape) updateWorkspace({ sizes: [...new Set([shape, ...workspace.sizes])] });
  event.target.reset();
};
