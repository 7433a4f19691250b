// The values of a program's symbols, and of the formulas over them.

const [CONSTANT, SYMBOL, ADD, MULTIPLY] = [0, 1, 2, 3];
const LARGEST = 2n ** 63n - 1n;

function floorDivide(a, b) {
  if (b === 0n) return 0n;
  return a % b !== 0n && a < 0n !== b < 0n ? a / b - 1n : a / b;
}

// By DimOp, from ADD on.
const OPERATIONS = [
  [(a, b) => a + b, (a, b) => `(${a} + ${b})`],
  [(a, b) => a * b, (a, b) => `${a}*${b}`],
  [floorDivide, (a, b) => `floor_div(${a}, ${b})`],
  [(a, b) => a - floorDivide(a, b) * b, (a, b) => `mod(${a}, ${b})`],
  [(a, b) => (a < b ? a : b), (a, b) => `min(${a}, ${b})`],
  [(a, b) => (a < b ? b : a), (a, b) => `max(${a}, ${b})`],
];

const saturated = (value) => (value > LARGEST ? LARGEST : value < -LARGEST ? -LARGEST : value);

export class Dims {
  #program;
  #symbols;
  // By dim, its value unless a symbol has changed since; and by symbol, the dims that use it.
  #known = [];
  #users;

  constructor(program) {
    this.#program = program;
    this.#symbols = program.symbols.map((symbol) => symbol.min);
    this.#users = program.symbols.map(() => []);
    program.dims.forEach(({ code }, dim) => {
      for (const { op, operand } of code) if (op === SYMBOL) this.#users[Number(operand)].push(dim);
    });
  }

  #fold(dim, leaf, combine) {
    const stack = [];
    for (const { op, operand } of this.#program.dims[dim].code) {
      if (op < ADD) stack.push(leaf(op === SYMBOL, operand));
      else stack.push(combine(OPERATIONS[op - ADD], ...stack.splice(-2)));
    }
    return stack[0];
  }

  /** As a BigInt. */
  exact(dim) {
    return (this.#known[dim] ??= this.#fold(
      dim,
      (isSymbol, operand) => (isSymbol ? this.#symbols[Number(operand)] : operand),
      ([calculate], a, b) => saturated(calculate(a, b)),
    ));
  }

  get(dim) {
    return Number(this.exact(dim));
  }

  /** A number if it is fixed, and else its formula. */
  describe(dim) {
    return this.#fold(
      dim,
      (isSymbol, operand) => (isSymbol ? this.#nameOf(Number(operand)) : Number(operand)),
      ([, spell], a, b) => spell(a, b),
    );
  }

  #nameOf(index) {
    const { name, isOpen } = this.#program.symbols[index];
    return isOpen ? name.replace(/#\d*$/, "") : name;
  }

  /** `{factor, symbol}` if the dim is a multiple of one symbol, which an input's size then binds. */
  multiple(dim) {
    const { code } = this.#program.dims[dim];
    const ops = code.map(({ op }) => op).join();
    if (ops === `${SYMBOL}`) return { factor: 1, symbol: Number(code[0].operand) };
    if (ops !== `${CONSTANT},${SYMBOL},${MULTIPLY}` || code[0].operand < 1n) return null;
    return { factor: Number(code[0].operand), symbol: Number(code[1].operand) };
  }

  set(index, value) {
    const { min, max } = this.#program.symbols[index];
    if (value < min || value > max) {
      const fix = value < 0 ? "check the inputs" : "compile again with a wider range in --dim";
      throw new RangeError(
        `the dim '${this.#nameOf(index)}' is ${value}, outside its range ${min}..${max}; ${fix}`,
      );
    }
    if (this.#symbols[index] === BigInt(value)) return;
    this.#symbols[index] = BigInt(value);
    for (const dim of this.#users[index]) this.#known[dim] = undefined;
  }
}
