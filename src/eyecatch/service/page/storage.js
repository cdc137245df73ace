// The workspace in IndexedDB: one record for the document, and one for each image's bytes.

const STORE = "workspace";
const DOCUMENT_KEY = "document";
let connection;

const getResult = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function openStore(mode) {
  if (!connection) {
    const request = indexedDB.open("eyecatch", 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    connection = getResult(request);
  }
  return (await connection).transaction(STORE, mode).objectStore(STORE);
}

/** Write the document and its images in one transaction, and delete every other image. */
export async function saveWorkspace(workspace) {
  const store = await openStore("readwrite");
  const variants = workspace.variants.map(({ id, file, size }) => ({
    id,
    size,
    name: file.name,
    type: file.type,
  }));
  store.put({ ...workspace, variants }, DOCUMENT_KEY);
  const staleKeys = new Set(await getResult(store.getAllKeys()));
  staleKeys.delete(DOCUMENT_KEY);
  for (const { id, bytes } of workspace.variants) if (!staleKeys.delete(id)) store.put(bytes, id);
  for (const key of staleKeys) store.delete(key);
  await new Promise((resolve, reject) => {
    store.transaction.oncomplete = resolve;
    store.transaction.onabort = () => reject(store.transaction.error);
  });
}

/** Return the saved workspace, or undefined. */
export async function loadWorkspace() {
  const store = await openStore("readonly");
  const workspace = await getResult(store.get(DOCUMENT_KEY));
  for (const variant of workspace?.variants ?? []) {
    variant.bytes = await getResult(store.get(variant.id));
    variant.file = new File([variant.bytes], variant.name, { type: variant.type });
  }
  return workspace;
}
