// ---- Proofs. These are the intervals of runtime/proof.c, as [low, high] in BigInts. ----

const ANYTHING = [-(2n ** 63n), 2n ** 63n - 1n];
const least = (...all) => all.reduce((a, b) => (a < b ? a : b));
const most = (...all) => all.reduce((a, b) => (a > b ? a : b));
const isEmpty = ([low, high]) => low > high;
const areNumbers = (a, b) => a[0] === a[1] && b[0] === b[1];
const just = (value) => [value, value];
const hull = (...all) => [least(...all), most(...all)];
const corners = (a, b, f) => hull(f(a[0], b[0]), f(a[0], b[1]), f(a[1], b[0]), f(a[1], b[1]));
const divideDown = (a, b) => a / b - BigInt(a % b < 0n);

const INTERVALS = {
  loop: (a, b) => [a[0], b[1] - 1n],
  add: (a, b) => [a[0] + b[0], a[1] + b[1]],
  sub: (a, b) => [a[0] - b[1], a[1] - b[0]],
  mul: (a, b) => corners(a, b, (x, y) => x * y),
  div: (a, b) => (b[0] <= 0n ? ANYTHING : corners(a, b, divideDown)),
  mod(a, b) {
    if (b[0] <= 0n) return ANYTHING;
    return areNumbers(a, b) ? just(a[0] - b[0] * divideDown(a[0], b[0])) : [0n, b[1] - 1n];
  },
  shr: (a, b) => (b[0] < 0n || b[1] > 63n ? ANYTHING : corners(a, b, (x, y) => x >> y)),
  shl: (a, b) => (areNumbers(a, b) && b[0] >= 0n && b[0] < 63n ? just(a[0] << b[0]) : ANYTHING),
  and(a, b) {
    if (areNumbers(a, b)) return just(a[0] & b[0]);
    const limits = [a, b].filter(([low]) => low >= 0n).map(([, high]) => high);
    return limits.length ? [0n, least(...limits)] : ANYTHING;
  },
  xor: (a, b) => (areNumbers(a, b) ? just(a[0] ^ b[0]) : ANYTHING),
  min: (a, b) => [least(a[0], b[0]), least(a[1], b[1])],
  max: (a, b) => [most(a[0], b[0]), most(a[1], b[1])],
  abs: ([low, high]) => [most(0n, low, -high), most(-low, high)],
  cast: (a) => a,
  either: (a, b) => hull(...a, ...b),
  below: (a, b) => [a[0], least(a[1], b[1] - 1n)],
  atMost: (a, b) => [a[0], least(a[1], b[1])],
  above: (a, b) => [most(a[0], b[0] + 1n), a[1]],
  atLeast: (a, b) => [most(a[0], b[0]), a[1]],
  unequal: ([low, high], b) =>
    b[0] === b[1] ? [low + BigInt(low === b[0]), high - BigInt(high === b[0])] : [low, high],
};

function intervalOf(kind, a, b, range) {
  if (kind === "either" && (isEmpty(a) || isEmpty(b))) return isEmpty(a) ? b : a;
  const result = isEmpty(a) || isEmpty(b) ? [1n, 0n] : INTERVALS[kind](a, b);
  if (isEmpty(result)) return [1n, 0n];
  return result[0] < range[0] || result[1] > range[1] ? range : result;
}

// Gives an interval for each operation, and whether each claim holds.
function prove(proof, slots) {
  const intervals = [], holds = [];
  for (const [i, [kind, first, second, ...range]] of proof.entries()) {
    const a = intervals[first], b = intervals[second];
    if (kind === "range") intervals[i] = range;
    else if (kind === "slot") intervals[i] = just(slots[first]);
    else if (kind === "isIndex") holds.push(isEmpty(a) || (a[0] >= 0n && a[1] < b[0]));
    else if (kind === "isEqual") holds.push(areNumbers(a, b) && a[0] === b[0]);
    else intervals[i] = intervalOf(kind, a, b, range);
  }
  return { intervals, holds };
}
