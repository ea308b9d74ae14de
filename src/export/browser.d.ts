
/** The typed array that holds each type of element. */
export interface Elements {
  u1: Uint8Array;
  i8: Int8Array;
  u8: Uint8Array;
  i16: Int16Array;
  u16: Uint16Array;
  i32: Int32Array;
  u32: Uint32Array;
  i64: BigInt64Array;
  u64: BigUint64Array;
  /** A Float16Array, which older releases of TypeScript do not know. */
  f16: ArrayBufferView & ArrayLike<number>;
  f32: Float32Array;
  f64: Float64Array;
}

export type Type = keyof Elements;

/** An array that stays on the GPU. */
export interface GpuArray<T extends Type> {
  readonly type: T;
  /** It ends with the axes of a vector or a matrix, if the elements are such. */
  readonly shape: readonly number[];
  /** The GPUBuffer, for your own shaders. `offset` and `strides` count bytes in it. */
  readonly buffer: any;
  readonly offset: number;
  readonly strides: readonly number[];
  /** A copy of the elements in C order, after all earlier calls. */
  read(): Promise<Elements[T]>;
  /** Sets all the elements, in C order. Await it before the next call. */
  write(data: Elements[T]): Promise<void>;
}

/** A typed array is copied in and, if the kernel writes it, out. With a shape it is in C order. */
export type ArrayOf<T extends Type> =
  | Elements[T]
  | { data: Elements[T]; shape: readonly number[] }
  | GpuArray<T>;

/** The scalars of a vector, a matrix or a struct, in order. */
export type Compound = readonly (number | bigint | boolean | ArrayOf<Type> | Compound)[];

export interface Gpu {
  /** The GPUDevice. */
  readonly device: any;
  readonly fields: Fields;
  /** Makes an array of zeros. `array.buffer.destroy()` frees it at once. */
  array<T extends Type>(type: T, shape: readonly number[]): GpuArray<T>;
  /** Restarts ti.random. Until then the seed is 0. */
  seed(seed: number | bigint): void;
}

export interface Options {
  /** A GPUDevice to use, in place of a new one. */
  device?: any;
  /** Gets what each call prints. The default is console.log. */
  print?: (text: string) => void;
}

/** Compiles the kernels, and gives the fields their first values. Calls run in the order in which
 * they are made, whether or not they are awaited. */
export function load(options?: Options): Promise<Kernels>;
