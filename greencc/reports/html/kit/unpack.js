// Reads the page's data. Its columns are packed as greencc/profile/packing.py packs a profile's.

/** Calls `show` with the data. The page counts as busy until that returns. */
async function start(show) {
  show(await unpacked(JSON.parse(byId("data").textContent)));
  document.body.ariaBusy = false;
}

async function unpacked(value) {
  if (value?.packedAs) return unpackColumn(value);
  const holders = Object.keys(value).filter((key) => value[key] && typeof value[key] === "object");
  await Promise.all(holders.map(async (key) => (value[key] = await unpacked(value[key]))));
  return value;
}

async function unpackColumn({ packedAs, numbers, texts }) {
  const bytes = await inflated(numbers);
  const column = packedAs === "f8" ? new Float64Array(bytes) : summedSteps(new Uint8Array(bytes), Number(packedAs[1]));
  if (texts === null) return column;
  return { codes: column, values: new TextDecoder().decode(await inflated(texts)).split("\0").slice(0, -1) };
}

function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

/** Whole numbers are stored as steps from one to the next, one plane of bytes after another. */
function summedSteps(planes, width) {
  const length = planes.length / width;
  const column = new Float64Array(length);
  let [sum, narrow] = [0, true];
  for (let n = 0; n < length; n++) {
    let step = (planes[(width - 1) * length + n] << 24) >> 24;
    for (let plane = width - 2; plane >= 0; plane--) step = step * 256 + planes[plane * length + n];
    column[n] = sum += step;
    narrow &&= sum === (sum | 0);
  }
  return narrow ? new Int32Array(column) : column;
}
