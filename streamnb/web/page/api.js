// Calls the server. Every failure becomes an ApiError whose message can be shown.

import { session, token } from "./session.js";

export class ApiError extends Error {
  constructor(status, body) {
    super(typeof body.detail === "string" ? body.detail : `The server answered ${status}. Try again.`);
    this.status = status;
    this.body = body;
  }
}

export const isOutage = (error) => [0, 503].includes(error?.status);

const UNREACHABLE = { detail: "The server cannot be reached. Check that streamnb is running." };

/** `as` tries another token than the one in use. */
export async function request(method, path, { query = {}, json, headers = {}, as, ...options } = {}) {
  const search = new URLSearchParams(
    Object.entries(query).filter(([, value]) => value != null && value !== ""),
  );
  const bearer = as ?? token.get();
  if (bearer) headers = { ...headers, Authorization: `Bearer ${bearer}` };
  if (json) {
    headers = { ...headers, "Content-Type": "application/json" };
    options.body = JSON.stringify(json);
  }
  const response = await fetch(search.size ? `${path}?${search}` : path, {
    method,
    headers,
    ...options,
  }).catch((error) => Promise.reject(options.signal?.aborted ? error : new ApiError(0, UNREACHABLE)));
  if (response.ok) return response;
  if (response.status === 401 && as === undefined) dispatchEvent(new Event("locked"));
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

export async function call(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

/** The routes of one model. `signal` cancels reads only: a write that was asked for must arrive. */
export function modelApi(model, signal) {
  const root = `models/${encodeURIComponent(model)}/`;
  return {
    root,
    get: (path, query) => call("GET", root + path, { query, signal }),
    send: (method, path, options) => call(method, root + path, options),
    classify: ({ text, values }, explain) =>
      call("POST", `${root}classify`, { json: { text, values, explain }, signal }),
    async refreshLabels() {
      const { labels, closed } = await this.get("labels");
      Object.assign(session, { labels, closed });
      dispatchEvent(new Event("labels"));
    },
  };
}

export function labelPath(id) {
  if (id === "." || id === "..") {
    throw new ApiError(422, {
      detail: `A URL cannot hold the id "${id}". Use \`streamnb feedback\` for it.`,
    });
  }
  return `messages/${encodeURIComponent(id)}/label`;
}
