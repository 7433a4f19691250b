import { load as loadClassifier } from "./classifier.mjs";
import { load as loadEmbedder } from "./embedder.mjs";
import { tokenize } from "./word-pieces.mjs";

const SIDE = 224;
const MEAN = [0.485, 0.456, 0.406];
const DEVIATION = [0.229, 0.224, 0.225];
const SENTENCES = [
  "Bamboo makes up almost all of the diet of these black and white bears.",
  "A compiler translates a program into machine code.",
  "The train to Lyon leaves at nine.",
  "Knead the dough, and let it rise for an hour.",
];

const element = (id) => document.getElementById(id);
const fetchJson = async (name) => (await fetch(name)).json();

function describe({ targets, skipped, threads }) {
  if (targets.includes("webgpu")) return "Running on WebGPU.";
  const count = threads === 1 ? "1 thread" : `${threads} threads`;
  return `Running on WebAssembly, with ${count}, because ${skipped[0].reason}.`;
}

function showRanking(id, scored) {
  const rows = scored.sort((a, b) => b.score - a.score).slice(0, 4);
  element(id).replaceChildren(
    ...rows.map(({ text, score }) => {
      const row = element("row").content.cloneNode(true);
      row.querySelector("meter").value = score;
      row.querySelector("data").textContent = score.toFixed(3);
      row.querySelector("span").textContent = text;
      return row;
    }),
  );
}

// Shows how long the work took, or why it failed.
async function timed(id, work) {
  element(id).textContent = "Working…";
  const start = performance.now();
  try {
    await work();
    element(id).textContent = `${(performance.now() - start).toFixed(0)} ms`;
  } catch (error) {
    element(id).textContent = `Failed: ${error.message}`;
  }
}

// The middle square of the picture, as planes of normalised red, green and blue.
function toTensor(picture) {
  const context = element("picture").getContext("2d", { willReadFrequently: true });
  const side = Math.min(picture.width, picture.height);
  const [left, top] = [(picture.width - side) / 2, (picture.height - side) / 2];
  context.imageSmoothingQuality = "high";
  context.clearRect(0, 0, SIDE, SIDE);
  context.drawImage(picture, left, top, side, side, 0, 0, SIDE, SIDE);
  const pixels = context.getImageData(0, 0, SIDE, SIDE).data;
  const data = Float32Array.from({ length: 3 * SIDE * SIDE }, (_, i) => {
    const channel = Math.floor(i / (SIDE * SIDE));
    return (pixels[4 * (i % (SIDE * SIDE)) + channel] / 255 - MEAN[channel]) / DEVIATION[channel];
  });
  return { data, shape: [1, 3, SIDE, SIDE] };
}

async function classify(model, labels, file) {
  const { scores } = await model.run({ image: toTensor(await createImageBitmap(file)) });
  const best = Math.max(...scores.data);
  const weights = Array.from(scores.data, (score) => Math.exp(score - best));
  const total = weights.reduce((a, b) => a + b);
  showRanking("classes", labels.map((text, i) => ({ text, score: weights[i] / total })));
}

// A unit vector: the mean of the tokens' states.
async function embed(model, vocabulary, text) {
  const ids = BigInt64Array.from(tokenize(text, vocabulary), BigInt);
  const shape = [1, ids.length];
  const { last_hidden_state: states } = await model.run({
    input_ids: { data: ids, shape },
    attention_mask: { data: ids.map(() => 1n), shape },
    token_type_ids: { data: ids.map(() => 0n), shape },
  });
  const sums = new Float32Array(states.shape[2]);
  states.data.forEach((value, i) => (sums[i % sums.length] += value));
  const length = Math.hypot(...sums);
  return sums.map((sum) => sum / length);
}

async function start() {
  const [classifier, embedder, labels, pieces] = await Promise.all([
    loadClassifier(),
    loadEmbedder(),
    fetchJson("labels.json"),
    fetchJson("vocabulary.json"),
  ]);
  const vocabulary = new Map(Object.entries(pieces));
  const known = await Promise.all(SENTENCES.map((text) => embed(embedder, vocabulary, text)));

  element("file").onchange = ({ target: { files } }) => {
    if (files.length > 0) timed("image-time", () => classify(classifier, labels, files[0]));
  };
  element("question").onsubmit = (event) => {
    event.preventDefault();
    timed("text-time", async () => {
      const asked = await embed(embedder, vocabulary, element("sentence").value);
      const nearness = (vector) => vector.reduce((sum, value, i) => sum + value * asked[i], 0);
      showRanking("nearest", SENTENCES.map((text, i) => ({ text, score: nearness(known[i]) })));
    });
  };
  for (const fields of document.querySelectorAll("fieldset")) fields.disabled = false;
  return describe(classifier);
}

element("status").textContent = await start().catch((error) => `Failed: ${error.message}`);
