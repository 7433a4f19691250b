// The functions of C's math library that WebAssembly kernels import.

// JavaScript's differs from C's where the base is 1 or -1.
function pow(x, y) {
  return x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y;
}

// A series whose terms are all positive, so nothing cancels. From 6 on, the result rounds to 1.
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 1;
  for (let term = 1, n = 3; term > sum * Number.EPSILON; n += 2) sum += term *= (2 * x * x) / n;
  const size = (2 / Math.sqrt(Math.PI)) * Math.abs(x) * Math.exp(-x * x) * sum;
  return Math.sign(x) * Math.min(size, 1);
}

const { cos, exp, log, sin, tanh } = Math;
const FUNCTIONS = {
  ...{ cos, erf, exp, log, pow, sin, tanh },
  fmod: (x, y) => x % y,
  // LLVM makes these of pow.
  exp2: (x) => 2 ** x,
  exp10: (x) => 10 ** x,
};

// WebAssembly rounds the result of each function for float.
export default Object.fromEntries(
  Object.entries(FUNCTIONS).flatMap(([name, body]) => [
    [name, body],
    [`${name}f`, body],
  ]),
);
