import type { Manifest } from "./manifest.js";
import { checkManifest } from "./schema.js";

export interface Bundle {
  manifest: Manifest;
  /** One of the files that the manifest names. */
  open(name: string): Promise<Response>;
}

/** The manifest in the folder at `url`, and a function that fetches the folder's other files. */
export async function loadBundle(url: string | URL): Promise<Bundle> {
  if (url === undefined || url === null) {
    throw new TypeError(`a bundle needs the URL of its folder, not ${url}`);
  }
  const folder = new URL(url, globalThis.location?.href);
  folder.pathname = folder.pathname.replace(/(\/manifest\.json|\/)?$/, "/");
  async function open(name: string) {
    const address = new URL(name, folder);
    address.search = folder.search;
    const response = await fetch(address).catch((cause) => {
      throw new Error(`cannot fetch ${address}: ${cause.message}`, { cause });
    });
    if (!response.ok) throw new Error(`cannot fetch ${address}: status ${response.status}`);
    return response;
  }
  const manifest = await (await open("manifest.json")).json().catch((cause) => {
    throw new Error(`${folder.pathname}manifest.json is not JSON: ${cause.message}`, { cause });
  });
  checkManifest(manifest, folder.href);
  return { manifest, open };
}
