// Makes the calls that calls.py describes on an exported model, in Node or in a page.

function decode({ array, shape, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return { data: new globalThis[array](bytes.buffer), shape };
}

function encode({ data, shape }) {
  const letters = Array.from(new Uint8Array(data.buffer), (byte) => String.fromCharCode(byte));
  return { shape, base64: btoa(letters.join("")) };
}

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

async function call(model, { method, argument, repeat }) {
  if (method !== "run") return model[method](argument).then(() => ({}));
  const inputs = mapValues(argument, decode);
  const outputs = await model.run(inputs);
  const seconds = [];
  while (seconds.length < repeat) {
    const start = performance.now();
    await model.run(inputs);
    seconds.push((performance.now() - start) / 1000);
  }
  return { outputs: mapValues(outputs, encode), seconds };
}

export default async function perform({ module, options, calls }) {
  const model = await (await import(module)).load(options);
  const results = [];
  for (const each of calls) {
    results.push(await call(model, each).catch((error) => ({ error: error.message })));
  }
  const { targets, threads, skipped, outputs } = model;
  await model.dispose();
  return { targets, threads, skipped, outputs, results };
}
