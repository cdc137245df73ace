// Requests to the server. It stores nothing, so the image goes with every request.

const MAX_ATTEMPTS = 3;

export class RequestError extends Error {
  constructor(message, isTransient) {
    super(message);
    this.isTransient = isTransient;
  }
}

export const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Return `{blob, headers}`, with the body read in full. A 503 is retried after `Retry-After`. */
export async function request(route, { query = [], body, signal } = {}) {
  const url = `api/${route}?${new URLSearchParams(query)}`;
  for (let attempt = 1; ; attempt++) {
    let response, blob;
    try {
      response = await fetch(url, { method: body ? "POST" : "GET", body, signal });
      blob = await response.blob();
    } catch {
      throw new RequestError("The connection to the server was lost. Your work is kept.", true);
    }
    if (response.ok) return { blob, headers: response.headers };
    if (response.status !== 503) {
      // A proxy's error page is not JSON.
      const { detail } = await parseJson({ blob }).catch(() => ({}));
      const isTransient = response.status >= 500 || response.status === 408;
      throw new RequestError(detail ?? `The server returned status ${response.status}.`, isTransient);
    }
    if (attempt === MAX_ATTEMPTS) throw new RequestError("The server is busy. Your work is kept.", true);
    const seconds = Number(response.headers.get("Retry-After") ?? 1);
    await wait(1000 * (seconds <= 10 ? seconds : 10));
  }
}

export const parseJson = async ({ blob }) => JSON.parse(await blob.text());

export function createForm(...files) {
  const form = new FormData();
  for (const file of files) form.append("image", file);
  return form;
}
