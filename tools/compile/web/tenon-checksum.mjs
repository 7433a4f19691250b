// An artifact's checksum, XXH3 of 64 bits without a seed, which neither browsers nor Node provide.
// The constants are those of xxHash's specification.

const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

const SECRET = viewOf(
  Uint8Array.from(
    `b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221
     b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8
     a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb
     170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e`
      .match(/\w\w/g)
      .map((digits) => parseInt(digits, 16)),
  ),
);
const SHORT_PRIMES = [0x9e3779b1, 0x85ebca77, 0xc2b2ae3d];
const PRIMES = [
  0x9e3779b185ebca87n,
  0xc2b2ae3d27d4eb4fn,
  0x165667b19e3779f9n,
  0x85ebca77c2b2ae63n,
  0x27d4eb2f165667c5n,
];
const STRIPE_BYTES = 64;
const BLOCK_BYTES = 16 * STRIPE_BYTES;
const WORD = 2 ** 32;

const wrap = (value) => BigInt.asUintN(64, value);
const long = (view, at) => view.getBigUint64(at, true);
const word = (view, at) => BigInt(view.getUint32(at, true));
const fold = (value, bits) => value ^ (value >> bits);
const rotate = (value, bits) => wrap(value << bits) | (value >> (64n - bits));
const avalanche = (value) => fold(wrap(fold(wrap(value), 37n) * 0x165667919e3779f9n), 32n);
const foldedProduct = (a, b) => wrap(fold(a * b, 64n));
const mixPair = (first, second, key) =>
  foldedProduct(first ^ long(SECRET, key), second ^ long(SECRET, key + 8));

function ofAtMost16(view, count) {
  const length = BigInt(count);
  const key = (at) => long(SECRET, at) ^ long(SECRET, at + 8);
  if (count > 8) {
    const [low, high] = [long(view, 0) ^ key(24), long(view, count - 8) ^ key(40)];
    const reversed = viewOf(BigUint64Array.of(low)).getBigUint64(0, false);
    return avalanche(length + reversed + high + foldedProduct(low, high));
  }
  if (count > 3) {
    const factor = 0x9fb21c651e98df25n;
    const keyed = (word(view, count - 4) + (word(view, 0) << 32n)) ^ key(8);
    const spread = wrap((keyed ^ rotate(keyed, 49n) ^ rotate(keyed, 24n)) * factor);
    return fold(wrap((spread ^ ((spread >> 35n) + length)) * factor), 28n);
  }
  const byte = (at, shift) => BigInt(view.getUint8(at)) << shift;
  const joined = () => byte(count - 1, 0n) | (length << 8n) | byte(0, 16n) | byte(count >> 1, 24n);
  const keyed = count === 0 ? key(56) : joined() ^ word(SECRET, 0) ^ word(SECRET, 4);
  return fold(wrap(fold(wrap(fold(keyed, 33n) * PRIMES[1]), 29n) * PRIMES[2]), 32n);
}

function ofAtMost240(view, count) {
  let sum = BigInt(count) * PRIMES[0];
  const add = (at, key) => (sum += mixPair(long(view, at), long(view, at + 8), key));
  if (count <= 128) {
    for (let at = 0; 2 * at < count; at += 16) {
      add(at, 2 * at);
      add(count - at - 16, 2 * at + 16);
    }
    return avalanche(sum);
  }
  for (let at = 0; at < 128; at += 16) add(at, at);
  sum = avalanche(sum);
  for (let at = 128; at + 16 <= count; at += 16) add(at, at - 125);
  add(count - 16, 119);
  return avalanche(sum);
}

// BigInt is too slow for weights, so each of the eight sums is two doubles: its low word, and its
// high one. They take carries until a block ends.
function addProduct(sums, low, a, b) {
  const lowWord = Math.imul(a, b) >>> 0;
  sums[low] += lowWord;
  // The rounding error of a * b is far below half a word.
  sums[low + 1] += Math.floor(((a >>> 0) * (b >>> 0) - lowWord) / WORD + 0.5);
}

function addStripe(sums, view, at, key) {
  for (let low = 0; low < 16; low += 2, at += 8, key += 8) {
    const first = view.getUint32(at, true);
    const second = view.getUint32(at + 4, true);
    sums[low ^ 2] += first;
    sums[(low ^ 2) + 1] += second;
    addProduct(sums, low, first ^ SECRET.getInt32(key, true), second ^ SECRET.getInt32(key + 4, true));
  }
}

function scramble(sums) {
  for (let low = 0, key = 128; low < 16; low += 2, key += 8) {
    const high = sums[low + 1] + Math.floor(sums[low] / WORD);
    const first = sums[low] ^ (high >>> 15) ^ SECRET.getInt32(key, true);
    sums[low] = 0;
    sums[low + 1] = Math.imul(high ^ SECRET.getInt32(key + 4, true), SHORT_PRIMES[0]) >>> 0;
    addProduct(sums, low, first, SHORT_PRIMES[0]);
  }
}

function ofAnyLength(view, count) {
  const [a, b, c] = SHORT_PRIMES.map(BigInt);
  const starts = BigUint64Array.of(c, ...PRIMES.slice(0, 4), b, PRIMES[4], a);
  const sums = Float64Array.from(new Uint32Array(starts.buffer));
  for (let at = 0; at + STRIPE_BYTES < count; at += STRIPE_BYTES) {
    addStripe(sums, view, at, (at % BLOCK_BYTES) / 8);
    if ((at + STRIPE_BYTES) % BLOCK_BYTES === 0) scramble(sums);
  }
  addStripe(sums, view, count - STRIPE_BYTES, 121);
  const whole = (low) => wrap(BigInt(sums[low]) + (BigInt(sums[low + 1]) << 32n));
  let sum = BigInt(count) * PRIMES[0];
  for (let low = 0; low < 16; low += 4) sum += mixPair(whole(low), whole(low + 2), 11 + 4 * low);
  return avalanche(sum);
}

/** Of a Uint8Array, as a BigInt. */
export function checksum(bytes) {
  const count = bytes.length;
  return (count <= 16 ? ofAtMost16 : count <= 240 ? ofAtMost240 : ofAnyLength)(viewOf(bytes), count);
}
