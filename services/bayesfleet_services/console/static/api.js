// Calls to the coordinator. A refusal throws its reason; `status` is 0 if nothing answered.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(path, options) {
  // The page's own address may hold a token, and fetch refuses such addresses.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  try {
    const response = await fetch(url, options);
    if (response.ok) return await response.json();
    throw new Refusal((await response.text()).trim(), response.status);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("the coordinator is not answering", 0);
  }
}

export const get = (path, seconds = 60) =>
  call(path, { signal: AbortSignal.timeout(1000 * seconds) });

export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });

export const remove = (path) => call(path, { method: "DELETE" });

export const upload = (path, file, query = {}) =>
  call(`${path}?${new URLSearchParams({ ...query, name: file.name })}`, {
    method: "POST",
    body: file,
  });
