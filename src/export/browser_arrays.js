// ---- Arrays ----

const TYPED = {
  u1: "Uint8Array", i8: "Int8Array", u8: "Uint8Array", i16: "Int16Array", u16: "Uint16Array",
  i32: "Int32Array", u32: "Uint32Array", i64: "BigInt64Array", u64: "BigUint64Array",
  f16: "Float16Array", f32: "Float32Array", f64: "Float64Array",
};

const bitsIn = (type) => Number(type.slice(1));
const bytesIn = (type) => Math.ceil(bitsIn(type) / 8);
const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
const roundUp = (bytes, unit) => Math.ceil(bytes / unit) * unit;
const kindOf = (value) => value?.[Symbol.toStringTag] ?? value?.constructor?.name ?? String(value);
const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
const areSame = (a, b) => a.length === b.length && a.every((each, i) => each === b[i]);
const stridesOf = (shape, bytes) => shape.map((_, axis) => bytes * product(shape.slice(axis + 1)));
const isShape = (shape) =>
  Array.isArray(shape) && shape.every((n) => Number.isInteger(n) && n >= 0 && n < 2 ** 31);

function newMemory(device, bytes, mappedAtCreation = false) {
  const { maxStorageBufferBindingSize, maxBufferSize } = device.limits;
  const most = Math.min(maxStorageBufferBindingSize, maxBufferSize, 2 ** 31 - 16);
  const size = roundUp(Math.max(bytes, 1), 16);
  if (size > most)
    throw new RangeError(`a buffer on this device may have ${most} bytes, but this needs ${size}`);
  const { STORAGE, VERTEX, COPY_SRC, COPY_DST } = GPUBufferUsage;
  const usage = STORAGE | VERTEX | COPY_SRC | COPY_DST;
  return device.createBuffer({ size, usage, mappedAtCreation });
}

// Each piece is an offset and some bytes.
function memoryWith(device, bytes, pieces) {
  const buffer = newMemory(device, bytes, true);
  const all = new Uint8Array(buffer.getMappedRange());
  for (const [offset, piece] of pieces) all.set(piece, offset);
  buffer.unmap();
  return buffer;
}

// WebGPU reports a mistake only later, and only to one who asks. `work` returns a function that
// gives the outcome.
async function checked(device, work) {
  device.pushErrorScope("out-of-memory");
  device.pushErrorScope("validation");
  let finish, problems;
  try {
    finish = work();
  } finally {
    problems = Promise.all([device.popErrorScope(), device.popErrorScope()]);
  }
  const problem = (await problems).findLast(Boolean);
  if (problem) throw new Error(`WebGPU reports: ${problem.message}`);
  return finish();
}

// Each piece is a buffer and a range of its bytes. The function that this returns gives them.
function fetchLater(device, encoder, pieces) {
  const sizes = pieces.map(([, first, end]) => roundUp((first % 4) + end - first, 4));
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const landing = device.createBuffer({ size: sizes.reduce((a, b) => a + b, 0), usage });
  let offset = 0;
  const ranges = pieces.map(([buffer, first, end], i) => {
    const skew = first % 4, start = offset + skew;
    encoder.copyBufferToBuffer(buffer, first - skew, landing, offset, sizes[i]);
    offset += sizes[i];
    return [start, start + end - first];
  });
  return async () => {
    await landing.mapAsync(GPUMapMode.READ);
    const all = landing.getMappedRange();
    const copies = ranges.map((range) => new Uint8Array(all.slice(...range)));
    landing.destroy();
    return copies;
  };
}

class GpuArray {
  constructor(device, buffer, type, offset, shape, strides = stridesOf(shape, bytesIn(type))) {
    Object.assign(this, { device, buffer, type, offset });
    this.shape = Object.freeze([...shape]);
    this.strides = Object.freeze(strides);
    this.length = product(shape);
    const reach = (side) =>
      shape.reduce((sum, n, axis) => sum + side(0, (n - 1) * strides[axis]), offset);
    // The bytes that it lies among.
    this.first = this.length ? reach(Math.min) : offset;
    this.end = this.length ? reach(Math.max) + bytesIn(type) : offset;
    Object.freeze(this);
  }

  // Unlike the class, this is the same in every exported module.
  get [Symbol.toStringTag]() {
    return "GpuArray";
  }

  get isDense() {
    const dense = stridesOf(this.shape, bytesIn(this.type));
    return this.shape.every((n, axis) => n < 2 || dense[axis] === this.strides[axis]);
  }

  meets(other) {
    return this.buffer === other.buffer && this.first < other.end && other.first < this.end;
  }

  isSameView(other) {
    return this.type === other.type && this.offset === other.offset &&
      areSame(this.shape, other.shape) && areSame(this.strides, other.strides);
  }

  // Visits each byte of each element: its place in C order, and its place in the buffer.
  #eachByte(visit) {
    const bytes = bytesIn(this.type);
    let next = 0;
    const walk = (axis, at) => {
      if (axis === this.shape.length) for (let i = 0; i < bytes; i++) visit(next++, at + i);
      else for (let i = 0; i < this.shape[axis]; i++) walk(axis + 1, at + i * this.strides[axis]);
    };
    walk(0, this.offset);
  }

  async #fetch(first, end) {
    const [bytes] = await checked(this.device, () => {
      const encoder = this.device.createCommandEncoder();
      const fetch = fetchLater(this.device, encoder, [[this.buffer, first, end]]);
      this.device.queue.submit([encoder.finish()]);
      return fetch;
    });
    return bytes;
  }

  async read() {
    const span = await this.#fetch(this.first, this.end);
    const data = new globalThis[TYPED[this.type]](this.isDense ? span.buffer : this.length);
    const bytes = bytesOf(data);
    if (!this.isDense) this.#eachByte((to, from) => (bytes[to] = span[from - this.first]));
    return data;
  }

  // What lies in the gaps of a field belongs to others, and has to be written back as it was.
  async write(data) {
    if (kindOf(data) !== TYPED[this.type])
      throw new TypeError(`expected a ${TYPED[this.type]}, but got ${kindOf(data)}`);
    if (data.length !== this.length)
      throw new RangeError(`expected ${this.length} elements, but got ${data.length}`);
    const first = this.first - (this.first % 4), end = roundUp(this.end, 4), bytes = bytesOf(data);
    const hasGaps = this.end - this.first !== bytes.length;
    const span = hasGaps ? await this.#fetch(first, end) : new Uint8Array(end - first);
    if (this.isDense) span.set(bytes, this.first - first);
    else this.#eachByte((from, to) => (span[to - first] = bytes[from]));
    return checked(this.device, () => {
      this.device.queue.writeBuffer(this.buffer, first, span);
      return () => {};
    });
  }
}

function newArray(device, type, shape) {
  if (!Object.hasOwn(TYPED, type))
    throw new TypeError(`the type must be one of ${Object.keys(TYPED).join(", ")}, not ${type}`);
  if (!isShape(shape)) throw new TypeError(`a shape is an array of whole numbers, not ${shape}`);
  return new GpuArray(device, newMemory(device, product(shape) * bytesIn(type)), type, 0, shape);
}

// Gives each typed array a mirror on the GPU. Those that overlap do so there too.
function mirror(device, uses) {
  const groups = [];
  for (const use of uses.toSorted((a, b) => a.data.byteOffset - b.data.byteOffset)) {
    const { buffer, byteOffset, byteLength } = use.data;
    let group = groups.findLast((each) => each.source === buffer && byteOffset < each.end);
    const first = byteOffset - (byteOffset % 8);
    if (!group) groups.push((group = { source: buffer, first, end: 0, uses: [] }));
    group.end = Math.max(group.end, byteOffset + byteLength);
    group.uses.push(use);
  }
  return groups.map(({ source, first, end, uses }) => {
    const buffer =
      memoryWith(device, end - first, [[0, new Uint8Array(source, first, end - first)]]);
    for (const use of uses)
      use.array = new GpuArray(device, buffer, use.type, use.data.byteOffset - first, use.shape);
    return buffer;
  });
}
