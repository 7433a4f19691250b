// What differs between browsers and Node.

const IS_NODE = typeof process === "object" && process.versions?.node !== undefined;
// More seldom pay for themselves on a phone or a laptop, whose other cores are slower.
const USUAL_THREADS = 4;

// Bundlers for browsers must not look for these.
const builtin = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

/** From bytes, a Response, a URL, or in Node a path. */
export async function readBytes(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (IS_NODE && !(source instanceof Response) && !/^(https?|data|blob):/i.test(source)) {
    const path = /^file:/i.test(source) ? new URL(source) : source;
    return readBytes(await (await builtin("fs/promises")).readFile(path));
  }
  const response = source instanceof Response ? source : await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
  return readBytes(await response.arrayBuffer());
}

/** A page that is not cross-origin isolated cannot share memory with workers. */
export async function usableThreads(wanted) {
  if (!IS_NODE && !globalThis.crossOriginIsolated) return 1;
  const processors = IS_NODE
    ? (await builtin("os")).availableParallelism()
    : navigator.hardwareConcurrency;
  return wanted ?? Math.min(processors, USUAL_THREADS);
}

/** Runs the module in a worker, whose `serve` gets `message`. Gives a function that ends it. */
export async function startWorker(url, message) {
  const worker = IS_NODE
    ? new (await builtin("worker_threads")).Worker(url, { execArgv: [] })
    : new Worker(url, { type: "module" });
  await new Promise((resolve, reject) => {
    const refuse = (cause) =>
      reject(new Error(`cannot start ${url}; serve it from the page's origin, or pass threads: 1`, { cause }));
    if (IS_NODE) worker.once("message", resolve).once("error", refuse);
    else Object.assign(worker, { onmessage: resolve, onerror: refuse });
    worker.postMessage(message);
  });
  worker.unref?.();
  return () => worker.terminate();
}

/** For a worker's module. `prepare` takes the message, and gives the work to do from then on. */
export async function serve(prepare) {
  const port = IS_NODE ? (await builtin("worker_threads")).parentPort : globalThis;
  port.onmessage = async ({ data }) => {
    const work = await prepare(data);
    port.postMessage("ready");
    work();
  };
}
