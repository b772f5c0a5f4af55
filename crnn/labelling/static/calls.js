import { say } from "./words.js";

const RETRY_MS = 500;

class CallError extends Error {
  constructor(code, detail = "") {
    super(code);
    Object.assign(this, { code, detail });
  }
}

/** A message in the header, or none. Its tooltip has the server's own words. */
export function showMessage(element, code, detail = "") {
  Object.assign(element, { hidden: !code, textContent: code ? say(code, { detail }) : "", title: detail });
}

/** Waits for a server that has stopped. Repeating is safe, since a change names the decision that it replaces. */
export async function call(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    const response = await fetch(path, options).catch(() => null);
    const text = await response?.text().catch(() => undefined);
    if (text !== undefined && response.status !== 403) {
      if (!response.headers.get("Content-Type")?.includes("json")) throw new CallError("failed", response.statusText);
      const result = JSON.parse(text);
      if (result.error) throw new CallError(result.error, result.detail);
      return result;
    }
    showMessage(document.getElementById("trouble"), response?.status === 403 ? "otherOutput" : "offline");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
