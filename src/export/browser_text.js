// ---- Values in slots, and as the text that Python would print ----

const cell = new DataView(new ArrayBuffer(8));
const isFloat = (type) => type[0] === "f";
const wrap = (type, bits) => BigInt[type[0] === "i" ? "asIntN" : "asUintN"](bitsIn(type), bits);
const roundTo = (type, x) =>
  (type === "f64" ? x : type === "f32" ? Math.fround(x) : Math.f16round(x));

// An f16 has the bits of an f32.
function floatToSlot(type, value) {
  cell.setBigUint64(0, 0n);
  cell[type === "f64" ? "setFloat64" : "setFloat32"](0, roundTo(type, value), true);
  return cell.getBigInt64(0, true);
}

function floatFromSlot(type, bits) {
  cell.setBigInt64(0, bits, true);
  return cell[type === "f64" ? "getFloat64" : "getFloat32"](0, true);
}

function fromSlot(type, bits) {
  if (isFloat(type)) return floatFromSlot(type, bits);
  const value = wrap(type, bits);
  return type === "u1" ? Boolean(value) : bitsIn(type) === 64 ? value : Number(value);
}

// The digits of size * 10 ** power. Unlike toFixed, this rounds a tie to even.
function digitsOf(size, power) {
  let top = 10n ** BigInt(Math.max(power, 0)), bottom = 10n ** BigInt(Math.max(-power, 0));
  for (; !Number.isInteger(size); size *= 2) bottom *= 2n;
  top *= BigInt(size);
  const whole = top / bottom;
  return String(whole + BigInt(2n * (top % bottom) + (whole & 1n) > bottom));
}

function fixedText(size, decimals) {
  const digits = digitsOf(size, decimals).padStart(decimals + 1, "0");
  return decimals ? `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}` : digits;
}

const exponentOf = (text) => Number(text.split("e")[1]);

function exponentText(size, decimals) {
  let exponent = exponentOf(size.toExponential(20)), digits = digitsOf(size, decimals - exponent);
  if (digits.length > decimals + 1) digits = digitsOf(size, decimals - ++exponent);
  const fraction = decimals ? `.${digits.slice(1).padEnd(decimals, "0")}` : "";
  const power = String(Math.abs(exponent)).padStart(2, "0");
  return `${digits[0]}${fraction}e${exponent < 0 ? "-" : "+"}${power}`;
}

// The fewest digits that read back as the same value.
function shortestText(type, size) {
  let decimals = 0;
  while (decimals < 16 && roundTo(type, Number(exponentText(size, decimals))) !== size) decimals++;
  const text = exponentText(size, decimals), exponent = exponentOf(text);
  if (exponent < -4 || exponent >= 16) return text;
  return fixedText(Number(text), Math.max(1, decimals - exponent));
}

function generalText(size, digits) {
  let text = exponentText(size, digits - 1);
  const exponent = exponentOf(text);
  if (exponent >= -4 && exponent < digits) text = fixedText(size, digits - 1 - exponent);
  return text.replace(/(\.\d*?)0*(e|$)/, "$1$2").replace(/\.(e|$)/, "$1");
}

function sizeText(type, size, letter, precision) {
  if (!isFloat(type)) return size.toString({ x: 16, o: 8 }[letter] ?? 10).padStart(precision, "0");
  if (!Number.isFinite(size)) return Number.isNaN(size) ? "nan" : "inf";
  const digits = Number(precision ?? 6);
  if (letter === "g") return generalText(size, digits || 1);
  if (!letter) return shortestText(type, size);
  return (letter === "f" ? fixedText : exponentText)(size, digits);
}

// `format` is one for C's printf, or empty.
function valueText(type, offset, format, bits) {
  const [, flags = "", width = 0, precision, letter = ""] =
    /%([-+ 0]*)(\d*)(?:\.(\d*))?j?(\w)/.exec(format) ?? [];
  let value = isFloat(type) ? floatFromSlot(type, bits) : wrap(type, bits + offset);
  if (/[xXo]/.test(letter)) value = wrap("u64", value);
  const isNegative = value < 0 || Object.is(value, -0);
  const sign = isNegative ? "-" : (/\+/.exec(flags) ?? / /.exec(flags) ?? [""])[0];
  let text = sizeText(type, isNegative ? -value : value, letter.toLowerCase(), precision);
  if (/[A-Z]/.test(letter)) text = text.toUpperCase();
  if (flags.includes("-")) return (sign + text).padEnd(width);
  if (flags.includes("0") && !/n/i.test(text)) text = text.padStart(width - sign.length, "0");
  return (sign + text).padStart(width);
}

function siteText({ before = "", pieces, after = "" }, values) {
  const texts = pieces.map(([text, ...how], i) =>
    text + (how.length ? valueText(...how, values[i]) : ""));
  return before + texts.join("") + after;
}
