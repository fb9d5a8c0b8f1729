// GPUSCOPE_BIN names the binary (default: the debug build); CHROMIUM names the browser (default: from PATH).
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export function demo(...flags) {
  const binary = process.env.GPUSCOPE_BIN ?? fileURLToPath(new URL("../target/debug/gpuscope", import.meta.url));
  execFileSync(binary, ["demo", ...flags], { stdio: "pipe" });
}

export function launch() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? paths.find(existsSync);
  if (!executablePath) throw new Error("no Chromium on PATH; install it or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
