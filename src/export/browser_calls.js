// ---- Arguments ----

function scalarToSlot(label, type, value) {
  if (!["number", "bigint", "boolean"].includes(typeof value))
    throw new TypeError(`${label} must be a number, but got ${kindOf(value)}`);
  if (isFloat(type)) return floatToSlot(type, Number(value));
  if (typeof value === "number" && !Number.isInteger(value))
    throw new TypeError(`${label} must be an integer, but got ${value}`);
  const whole = BigInt(type === "u1" ? Boolean(value) : value);
  if (wrap(type, whole) !== whole)
    throw new RangeError(`${label} is ${type}, so it cannot be ${value}`);
  return whole;
}

// Returns the parameter with a `shape`, and with either an `array` on the GPU or its `data`.
function useArray(device, label, param, value) {
  const { type, rank, element } = param, isOnGpu = kindOf(value) === "GpuArray";
  const data = isOnGpu ? undefined : ArrayBuffer.isView(value) ? value : value?.data;
  const kind = kindOf(data ?? value).replace("Clamped", "");
  if (isOnGpu ? value.type !== type : kind !== TYPED[type])
    throw new TypeError(
      `${label} must be a ${TYPED[type]}, but got ${isOnGpu ? value.type : kind}`);
  if (isOnGpu && value.device !== device) throw new TypeError(`${label} is on another device`);
  const own = rank - element.length;
  const shape =
    data !== value ? value.shape : own ? [data.length / product(element), ...element] : element;
  if (!isShape(shape) || shape.length !== rank || !areSame(shape.slice(own), element)) {
    const wanted = [...Array(own).fill("any"), ...element].join(", ");
    throw new TypeError(
      `${label} must have the shape [${wanted}], as in {data, shape}, not [${shape}]`);
  }
  if (data && data.length !== product(shape))
    throw new RangeError(`${label} has the shape [${shape}], but ${data.length} elements`);
  return { ...param, data, shape, array: isOnGpu ? value : undefined };
}

// ---- Variants. Each assumes less than the one before. ----

const SEPARATE = 0, ALIASED = 2, GENERAL = 3;

// Two bindings cannot share a buffer that is written. Captured fields lie as they always did.
function assumptionAbout(uses) {
  let first = uses.every((use) => !use.name || use.array.isDense) ? SEPARATE : ALIASED;
  for (const a of uses.filter((use) => use.name)) {
    for (const b of uses) {
      if (a === b || a.array.buffer !== b.array.buffer || !(a.written || b.written)) continue;
      if (a.array.meets(b.array) && !(b.name && a.array.isSameView(b.array))) return GENERAL;
      first = ALIASED;
    }
  }
  return first;
}

// If each thread has scratch of its own, fewer may run, so that it all fits.
function layOutScratch({ arrays, proof }, slots, launches, groups) {
  const { intervals } = prove(proof, slots);
  const bytesFor = (threads) =>
    arrays.reduce((offset, { slot, bytes, sharers, bounds }) => {
      const shape = bounds.map((op) => Math.max(Number(intervals[op][1]), 1));
      if (sharers) shape[0] = Math.floor(threads / sharers);
      slots.set([offset, ...shape, ...stridesOf(shape, bytes)].map(BigInt), slot);
      return offset + roundUp(product(shape) * bytes, 16);
    }, 0);
  const fewest = Math.max(1, ...launches.map(({ size }) => size));
  const room = Math.max(bytesFor(fewest), THREADS_SCRATCH_BYTES);
  let threads = Math.max(1, ...launches.map(({ size }, i) => size * groups[i]));
  while (bytesFor(threads) > room) threads = Math.max(Math.floor(threads / 2), fewest);
  for (const [i, { size }] of launches.entries())
    groups[i] = Math.min(groups[i], Math.floor(threads / size));
  return bytesFor(threads);
}

// Buffers that are to share a binding, or that have one already, are copied into a new one.
function bindArrays(device, variant, uses, slots) {
  const buffers = [], copies = [];
  for (const binding of new Set(Object.values(variant.bindings))) {
    const own = uses.filter((use) => variant.bindings[use.slot] === binding);
    const sources = [...new Set(own.map((use) => use.array.buffer))];
    const isCopied = sources.length > 1 || buffers.includes(sources[0]);
    const bytes = sources.reduce((sum, { size }) => sum + size, 0);
    const buffer = (buffers[binding] = isCopied ? newMemory(device, bytes) : sources[0]);
    let offset = 0;
    for (const source of sources) {
      const inside = own.filter((use) => use.array.buffer === source);
      for (const use of inside) slots[use.slot] = BigInt(offset + use.array.offset);
      if (isCopied)
        copies.push({ source, buffer, offset, written: inside.some((use) => use.written) });
      offset += source.size;
    }
  }
  return { buffers, copies };
}

// ---- Calls ----

class Kernel {
  #compiled = new Map();
  #warned = new Set();
  #lastProof = {};

  constructor(shared, description) {
    Object.assign(this, description, { shared, device: shared.device });
  }

  // `method` makes a pipeline, or the promise of one.
  #compile(variant, method) {
    const { device } = this, module = device.createShaderModule({ code: variant.code });
    const entries = Array.from({ length: variant.bindingCount }, (_, binding) => ({
      binding, visibility: GPUShaderStage.COMPUTE,
        buffer: { type: binding ? "storage" : "uniform" },
    }));
    const groupLayout = device.createBindGroupLayout({ entries });
    const layout = device.createPipelineLayout({ bindGroupLayouts: [groupLayout] });
    const pipelines = variant.launches.map((_, i) =>
      device[method]({ layout, compute: { module, entryPoint: `stage${i}` } }));
    return { groupLayout, pipelines };
  }

  // The other variants are compiled when a call first needs them.
  prepare() {
    return checked(this.device, () => {
      const { groupLayout, pipelines } =
        this.#compile(this.variants[0], "createComputePipelineAsync");
      const all = Promise.all(pipelines);
      all.catch(() => {}); // The error of the module says more.
      return async () =>
        this.#compiled.set(this.variants[0], { groupLayout, pipelines: await all });
    });
  }

  #readArguments(given) {
    const values = given.flat(Infinity), slots = BigInt64Array.from(this.slots), uses = [];
    if (values.length !== this.params.length)
      throw new TypeError(
        `${this.name}() takes ${this.params.length} values, but got ${values.length}`);
    for (const [i, param] of this.params.entries()) {
      const label = `${this.name}(): argument '${param.name}'`;
      if (!param.element) slots[param.slot] = scalarToSlot(label, param.type, values[i]);
      else uses.push(useArray(this.device, label, param, values[i]));
    }
    for (const { slot, shape } of uses) slots.set(shape.map(BigInt), slot + 1);
    if (this.isTooLong((i) => Number(slots[i])))
      throw new RangeError(`${this.name}(): a loop has 2**31 iterations or more`);
    return { slots, uses };
  }

  #field({ type, slot, rank, written }) {
    const [offset, ...rest] = this.slots.slice(slot, slot + 1 + 2 * rank).map(Number);
    const array = new GpuArray(
      this.device, this.shared.fields, type, offset, rest.slice(0, rank), rest.slice(rank));
    return { slot, written, array };
  }

  #choose(slots, uses) {
    const key = this.deciding?.map((slot) => slots[slot]).join();
    if (this.proof && key !== this.#lastProof.key) {
      const { holds } = prove(this.proof, slots);
      const first = this.firstWithout.reduce((a, b, k) => (holds[k] ? a : Math.max(a, b)), 0);
      this.#lastProof = { key, first };
    }
    const first = Math.max(this.#lastProof.first ?? 0, assumptionAbout(uses));
    return this.variants.slice(0, first + 1).findLast(Boolean);
  }

  #encode(encoder, variant, slots, uses) {
    const { device, shared } = this, { launches, scratch } = variant;
    const params = new BigInt64Array(roundUp(HEAD_SLOTS + variant.slotCount, 2));
    params.set(slots, HEAD_SLOTS);
    slots = params.subarray(HEAD_SLOTS);
    params[HEAD_SLOTS + CALL_SLOT] = ++shared.calls;
    if (this.keySlot >= 0) slots[this.keySlot] = shared.nextKey();
    const groups = launches.map(({ size, most, threads }) =>
      Math.min(most,
        Math.max(1, Math.ceil((threads?.((i) => Number(slots[i])) ?? 2 ** 18) / size) || 1)));
    const { buffers, copies } = bindArrays(device, variant, uses, slots);
    buffers[0] = shared.params;
    buffers[WORK_BINDING] = shared.work;
    buffers[SCRATCH_BINDING] =
      shared.scratchOf(scratch ? layOutScratch(scratch, slots, launches, groups) : 0);
    device.queue.writeBuffer(shared.params, 0, params);

    if (!this.#compiled.has(variant))
      this.#compiled.set(variant, this.#compile(variant, "createComputePipeline"));
    const { groupLayout, pipelines } = this.#compiled.get(variant);
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    for (const { source, buffer, offset } of copies)
      encoder.copyBufferToBuffer(source, 0, buffer, offset, source.size);
    const pass = encoder.beginComputePass();
    pass.setBindGroup(0, device.createBindGroup({ layout: groupLayout, entries }));
    for (const [i, pipeline] of pipelines.entries()) {
      pass.setPipeline(pipeline);
      pass.dispatchWorkgroups(groups[i]);
    }
    pass.end();
    for (const { source, buffer, offset, written } of copies)
      if (written) encoder.copyBufferToBuffer(buffer, offset, source, 0, source.size);
    return copies.map(({ buffer }) => buffer);
  }

  #passOnOutput(sites, log, asked) {
    let text = "", next = 0;
    while (next < Math.min(asked, LOG_LENGTH)) {
      const site = sites[fromSlot("u32", log[next])], line = siteText(site, log.subarray(next + 1));
      if (!site.warning) text += line;
      else if (!this.#warned.has(site.warning)) console.warn(line);
      this.#warned.add(site.warning);
      next += site.pieces.length;
    }
    if (text) this.shared.print(text);
    if (next !== asked)
      throw new RangeError(
        `${this.name}() printed more than ${LOG_LENGTH} values; the rest are lost`);
  }

  #conclude({ sites }, pieces) {
    const [reply, error, log] = pieces.map(({ buffer }) => new BigInt64Array(buffer));
    this.#passOnOutput(sites, log, Number(reply[WORK_PRINTED - WORK_FAILED]));
    if (reply[0]) {
      const site = sites[fromSlot("u32", error[1])];
      throw Object.assign(new Error(siteText(site, error.subarray(2))), { name: site.error });
    }
    const results = this.results.map((type, i) =>
      fromSlot(type, reply[WORK_RESULTS - WORK_FAILED + i]));
    return this.returnsList ? results : results[0];
  }

  // All the work is on the queue before this returns.
  call(given) {
    return checked(this.device, () => {
      const { device, shared } = this, { slots, uses } = this.#readArguments(given);
      const mirrors = mirror(device, uses.filter((use) => use.data));
      for (const { slot, rank, array } of uses)
        slots.set(array.strides.map(BigInt), slot + 1 + rank);
      uses.push(...(this.fieldUses ??= this.fields.map((field) => this.#field(field))));
      const variant = this.#choose(slots, uses), encoder = device.createCommandEncoder();
      const copies = this.#encode(encoder, variant, slots, uses);

      variant.errorSlots ??= Object.values(variant.sites)
        .reduce((n, { pieces }) => Math.max(n, 1 + pieces.length), 0);
      const inWork = (first, count) => [shared.work, 8 * first, 8 * (first + count)];
      const outputs = uses.filter((use) => use.data && use.written);
      const fetch = fetchLater(device, encoder, [
        inWork(WORK_FAILED, WORK_RESULTS - WORK_FAILED + this.results.length),
        inWork(WORK_ERROR, variant.errorSlots),
        inWork(WORK_LOG, variant.logSlots),
        ...outputs.map(({ array }) => [array.buffer, array.first, array.end]),
      ]);
      encoder.clearBuffer(shared.work, 8 * WORK_FAILED, 8 * (WORK_RESULTS - WORK_FAILED));
      device.queue.submit([encoder.finish()]);
      for (const buffer of [...mirrors, ...copies]) buffer.destroy();
      return async () => {
        const pieces = await fetch();
        for (const [i, bytes] of pieces.splice(3).entries()) bytesOf(outputs[i].data).set(bytes);
        return this.#conclude(variant, pieces);
      };
    });
  }
}

// What the kernels of one `load` have in common. The keys are those of runtime/random.c.
class Shared {
  calls = 0n;
  #key = 0n;
  #scratch;

  constructor(device, print) {
    const variants = KERNELS.flatMap((kernel) => kernel.variants).filter(Boolean);
    const largest = (name) => Math.max(0, ...variants.map((variant) => variant[name]));
    const decoded = ([offset, text]) =>
      [offset, Uint8Array.from(atob(text), (c) => c.charCodeAt(0))];
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    Object.assign(this, { device, print });
    this.params =
      device.createBuffer({ size: roundUp(8 * (HEAD_SLOTS + largest("slotCount")), 16), usage });
    this.work = newMemory(device, 8 * largest("workSlots"));
    this.fields = memoryWith(device, FIELDS.bytes, FIELDS.contents.map(decoded));
  }

  scratchOf(bytes) {
    if (!(this.#scratch?.size >= bytes)) {
      const larger = newMemory(this.device, bytes);
      this.#scratch?.destroy();
      this.#scratch = larger;
    }
    return this.#scratch;
  }

  seed(seed) {
    this.#key = BigInt(seed) * 0x6a09e667f3bcc909n;
  }

  nextKey() {
    const key = this.#key;
    this.#key = wrap("u64", key + 0x9e3779b97f4a7c15n);
    return key;
  }
}

async function newDevice() {
  const adapter =
    await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter)
    throw new Error(
      "there is no WebGPU adapter; a page needs a recent browser, and https or localhost");
  const { maxStorageBufferBindingSize, maxBufferSize } = adapter.limits;
  return adapter.requestDevice({ requiredLimits: { maxStorageBufferBindingSize, maxBufferSize } });
}

const toConsole = (text) => console.log(text.replace(/\n$/, ""));

export async function load({ device, print = toConsole } = {}) {
  device ??= await newDevice();
  const shared = new Shared(device, print);
  const kernels = KERNELS.map((description) => new Kernel(shared, description));
  await Promise.all(kernels.map((kernel) => kernel.prepare()));
  const fields = FIELDS.named.map(([name, ...place]) =>
    [name, new GpuArray(device, shared.fields, ...place)]);
  const gpu = {
    device,
    fields: Object.fromEntries(fields),
    array: (type, shape) => newArray(device, type, shape),
    seed: (seed) => shared.seed(seed),
  };
  return Object.fromEntries(
    [["gpu", gpu], ...kernels.map((k) => [k.name, (...given) => k.call(given)])]);
}
