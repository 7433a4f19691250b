/** Dense and row-major. Booleans are 0 or 1, and 16-bit floats are their bits. */
export interface Tensor<Data> {
  data: Data;
  shape: readonly number[];
}

export interface Port {
  name: string;
  /** As NumPy names it. */
  dtype: string;
  /** A size that may differ from run to run is its formula, such as "batch". */
  shape: (number | string)[];
}

export interface LoadOptions {
  /** The .tenon file, if it is not beside the module. In Node a string may be a path. */
  source?: string | URL | Response | ArrayBuffer | ArrayBufferView;
  /** Counted from 0. No other is tried. */
  variant?: number;
  /** By default up to 4. A page that is not cross-origin isolated has only one. */
  threads?: number;
  /** For random operators; by default a random one. */
  seed?: number;
}

/** Calls take turns, in the order in which they are made. */
export interface Model<Inputs, Outputs> {
  readonly inputs: Port[];
  readonly outputs: Port[];
  /** The variant that was loaded, its targets, and why each before it cannot run here. */
  readonly variant: number;
  readonly targets: string[];
  readonly skipped: { variant: number; reason: string }[];
  readonly threads: number;
  /** The positions that the state's caches hold. */
  readonly length: number;

  /** It copies the inputs at once, and the outputs are the caller's. */
  run(inputs: Inputs): Promise<Outputs>;
  /** Makes the state that of a new model. */
  reset(): Promise<void>;
  /** Drops the caches' positions past `length`. */
  rewind(length: number): Promise<void>;
  /** Ends the workers, and frees the memory. */
  dispose(): Promise<void>;
}
