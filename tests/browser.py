"""Runs exported modules in Chromium, whose adapter SwiftShader needs no GPU."""

import contextlib
import functools
import http.server
import shutil
import threading

import numpy as np

FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
TYPED = {
    np.dtype(name.lower().removeprefix("big")): f"{name}Array"
    for name in "Int8 Uint8 Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float16".split()
} | {np.dtype(bool): "Uint8Array", np.dtype("f4"): "Float32Array", np.dtype("f8"): "Float64Array"}

# An array travels as {typed, bytes, shape}, and an integer as text. This gives the outcome, and
# each array's bytes.
CALL = """async ([name, given]) => {
  const revive = (value) => {
    if (Array.isArray(value)) return value.map(revive);
    if (typeof value === "string") return BigInt(value);
    if (!value.typed || value.data) return value;
    value.data = new window[value.typed](Uint8Array.from(value.bytes).buffer);
    return value;
  };
  const args = given.map(revive);
  const failure = ({name, message}) => ({error: name, message});
  const outcome = await kernels[name](...args).then((result) => ({result}), failure);
  return [outcome, args.map((each) => each.data && [...new Uint8Array(each.data.buffer)])];
}"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()


class Browser:
    """A page whose server has the files of `folder`."""

    def __init__(self, page, folder, port):
        self.page, self.folder, self.address = page, folder, f"http://127.0.0.1:{port}/"
        self.console = []
        page.on("console", lambda message: self.console.append(message.text))

    def load(self, module):
        """Makes `kernels` those of a module, on a fresh page."""
        (self.folder / "blank.html").write_text('<link rel="icon" href="data:,">')
        self.page.goto(self.address + "blank.html")
        self.console.clear()
        self.run(f"window.kernels = await (await import('./{module}')).load();")

    def run(self, body):
        return self.page.evaluate(f"async () => {{ {body} }}")

    def call(self, name, *args):
        """Like a call in Python, where arrays that overlap are one object."""
        sent = {id(each): _for_page(each) for each in args}
        outcome, arrays = self.page.evaluate(CALL, [name, [sent[id(each)] for each in args]])
        for array, values in zip(args, arrays, strict=True):
            if isinstance(array, np.ndarray) and array.flags.writeable:
                array[...] = np.array(values, np.uint8).view(array.dtype).reshape(array.shape)
        if "error" in outcome:
            kinds = (IndexError, ZeroDivisionError, AssertionError, OverflowError, RecursionError)
            kind = {each.__name__: each for each in kinds}.get(outcome["error"], RuntimeError)
            raise kind(outcome["message"])
        result = outcome["result"]
        return tuple(result) if isinstance(result, list) else result


def _for_page(value):
    if isinstance(value, np.ndarray):
        return {"typed": TYPED[value.dtype], "bytes": list(value.tobytes()), "shape": value.shape}
    if isinstance(value, list):
        return list(map(_for_page, value))
    return str(int(value)) if isinstance(value, int | np.integer) else float(value)


@contextlib.contextmanager
def open_browser(folder):
    from playwright.sync_api import sync_playwright

    handler = functools.partial(Quiet, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with sync_playwright() as playwright:
                path = shutil.which("chromium")
                chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
                yield Browser(chromium.new_page(), folder, server.server_port)
                chromium.close()
        finally:
            server.shutdown()
