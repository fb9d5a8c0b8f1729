// The clusters that the tests audit. Each has one job that hangs, so that there is always waste to look for.

const nodes = (count) => `
[[node]]
name = "hgx-###"
count = ${count}
model = "NVIDIA H100 80GB HBM3"
gpus = 8
`;

const job = (name, gpus, rest = "") => `
[[job]]
name = ${JSON.stringify(name)}
namespace = "lab"
gpus = ${gpus}
nodes = ${Math.ceil(gpus / 8)}
${rest}
`;

const HANGS = `then = [{ after = "3h", behaviour = "hung" }]`;

export const ONE_NODE = `duration = "12h"` + nodes(1) + job("stuck", 4, HANGS) + job("healthy", 2);

/** 2,000 GPUs for two days. The hang, one hour of one GPU, is a third of a pixel high. */
export const FLEET = [
  `duration = "2d"\ninterval = "2m"`,
  nodes(250),
  ...Array.from({ length: 120 }, (_, n) => job(`train-${n}`, 16, `checkpoint = { every = "2h", length = "4m" }`)),
  job("stuck", 1, `duration = "4h"\n${HANGS}`),
  ...Array.from({ length: 40 }, (_, n) => job(`notebook-${n}`, 1, `behaviour = "idle_holding"`)),
].join("");

export const HOSTILE_NAME = `</script><!--<img src=x onerror="document.title='run'">&amp;${"w".repeat(120)}`;

export const HOSTILE = `duration = "12h"` + nodes(1).replace("hgx", "<u>hgx</u>") + job(HOSTILE_NAME, 4, HANGS);
