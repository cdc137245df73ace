// Opening images (chooser, drop and paste), and exporting regions and the report.

import { createForm, parseJson, request } from "./api.js";
import { downloadBlob, getElement } from "./dom.js";
import { getModelQuery } from "./results.js";
import { getActiveVariant, getRegionsIn, runTask, setVariant, showError, workspace } from "./state.js";

let chooserIndex = 0;
let openQueue = Promise.resolve();

export function chooseFile(index) {
  chooserIndex = index;
  getElement("file").click();
}

/** Open one file as the variant at `index`, or two as both variants. */
function openFiles([...files], index) {
  if (files.length > 2) return showError("Open one image, or two to compare.");
  files.forEach((file, position) => {
    const variantIndex = files.length === 2 ? position : index;
    runTask("Opening…", () => {
      const opened = openQueue.then(() => openFile(file, variantIndex));
      openQueue = opened.catch(() => {});
      return opened;
    });
  });
}

async function openFile(source, index) {
  // A copy in memory: the browser refuses to read a file that has changed on disk.
  const bytes = await source.arrayBuffer();
  // Exports tell the variants apart by name, and every pasted image is "image.png".
  const isDuplicate = workspace.variants[1 - index]?.file.name === source.name;
  const name = isDuplicate ? source.name.replace(/(\.[^.]*)?$/, " (2)$1") : source.name;
  const file = new File([bytes], name, { type: source.type });
  const { size } = await request("regions", { body: createForm(file) }).then(parseJson);
  setVariant(Math.min(index, workspace.variants.length), { file, bytes, size });
}

/** Return the regions as version 1 of the JSON that `eyecatch report --regions` reads. */
function serializeRegions() {
  const { variants } = workspace;
  const regions = variants.flatMap((variant) =>
    getRegionsIn(variant).map(({ name, boxes }) => ({
      name,
      box: boxes[variant.id],
      image: variants.length > 1 ? variant.file.name : undefined,
    })),
  );
  return JSON.stringify({ version: 1, regions }, null, 2);
}

async function exportReport() {
  const body = createForm(...workspace.variants.map(({ file }) => file));
  const regions = workspace.variants.map((variant) =>
    getRegionsIn(variant).map(({ name, boxes }) => ({ name, box: boxes[variant.id] })),
  );
  body.append("regions", JSON.stringify(regions));
  const { blob } = await request("report", { query: getModelQuery(), body });
  downloadBlob(blob, "attention-report.html");
}

const findDropTarget = (event) => event.target.closest?.(".pane, #add-variant, .drop-zone");
const getActiveIndex = () => Math.max(0, workspace.variants.indexOf(getActiveVariant()));

function highlightDropTarget(target) {
  document.querySelector(".is-drop-target")?.classList.remove("is-drop-target");
  target?.classList.add("is-drop-target");
}

getElement("open").onclick = () => chooseFile(0);
getElement("add-variant").onclick = () => chooseFile(1);
getElement("file").onchange = ({ target }) => {
  openFiles(target.files, chooserIndex);
  target.value = ""; // Otherwise choosing the same file again fires no event.
};
document.onpaste = (event) => openFiles(event.clipboardData.files, getActiveIndex());
document.ondragover = (event) => {
  event.preventDefault();
  highlightDropTarget(findDropTarget(event));
};
document.ondragleave = () => highlightDropTarget(null);
document.ondrop = (event) => {
  event.preventDefault();
  highlightDropTarget(null);
  const isSecond = findDropTarget(event)?.matches("#add-variant, .pane + .pane");
  openFiles(event.dataTransfer.files, isSecond ? 1 : 0);
};
getElement("export-report").onclick = () => runTask("Writing the report…", exportReport);
getElement("export-regions").onclick = () =>
  downloadBlob(new Blob([serializeRegions()], { type: "application/json" }), "regions.json");
