// Retakes the README's picture: the demo's report, down to the end of the map.
// It needs pngquant, and looks best with the Inter font.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { demo, launch } from "./programs.js";

const folder = mkdtempSync(join(tmpdir(), "gpuscope-picture-"));
const browser = await launch();
try {
  const file = join(folder, "demo.html");
  demo("-o", file);
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, deviceScaleFactor: 1.5 });
  await page.goto(pathToFileURL(file).href);
  const map = await page.locator("#map").boundingBox();
  const path = fileURLToPath(new URL("../docs/images/report.png", import.meta.url));
  await page.screenshot({
    path,
    fullPage: true,
    clip: { x: 0, y: 0, width: 1200, height: map.y + map.height + 13 },
  });
  execFileSync("pngquant", ["--force", "--nofs", "--output", path, path]);
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
