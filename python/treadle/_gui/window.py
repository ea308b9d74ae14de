"""A Tk window. Its events are handled only when a frame is shown, or an event is awaited."""

import tkinter as tk
from collections.abc import Callable
from typing import Any

from PIL import Image, ImageTk

from .events import MOVE, WHEEL, EventType, Inputs, WidgetValue

BUTTONS = {1: "LMB", 2: "MMB", 3: "RMB"}
WHEEL_BUTTONS = {4: (0, 120), 5: (0, -120)}  # As X11 reports the wheel.


class Window:
    def __init__(self, name: str, res: tuple[int, int], fullscreen: bool, inputs: Inputs) -> None:
        try:
            self._root = tk.Tk()
        except tk.TclError as error:
            raise OSError(error) from None
        self._res, self._inputs = res, inputs
        self._refreshers: list[Callable[[], object]] = []
        self._keys_down: dict[int, str] = {}
        self._root.title(name)
        self._root.resizable(fullscreen, fullscreen)
        self._root.attributes("-fullscreen", fullscreen)
        self._root.protocol("WM_DELETE_WINDOW", inputs.close)
        self._photo = ImageTk.PhotoImage("RGB", res, master=self._root)
        picture = tk.Label(self._root, image=self._photo, borderwidth=0, padx=0, pady=0)
        picture.pack(side="left", expand=True)
        self._panel = tk.Frame(self._root)
        self._bind(picture)

    def _bind(self, picture: tk.Label) -> None:
        self._root.bind("<KeyPress>", self._on_key_press)
        self._root.bind("<KeyRelease>", self._on_key_release)
        self._root.bind("<FocusOut>", lambda event: self._inputs.held.clear())
        for kind in ("<Motion>", "<ButtonPress>", "<ButtonRelease>", "<MouseWheel>"):
            picture.bind(kind, self._on_mouse)

    def _on_key_press(self, event: Any) -> None:
        self._inputs.press(self._keys_down.setdefault(event.keycode, _key_of(event)))

    def _on_key_release(self, event: Any) -> None:
        """A release has no character, and Shift may have changed the key's name since the press."""
        if event.keycode in self._keys_down:
            self._inputs.release(self._keys_down.pop(event.keycode))

    def _on_mouse(self, event: Any) -> None:
        inputs, pressed = self._inputs, event.type == tk.EventType.ButtonPress
        inputs.cursor = (event.x / self._res[0], 1 - event.y / self._res[1])
        if event.type == tk.EventType.Motion:
            inputs.post(EventType.MOTION, MOVE)
        elif event.type == tk.EventType.MouseWheel:
            inputs.post(EventType.MOTION, WHEEL, (0, event.delta))
        elif event.num in BUTTONS:
            (inputs.press if pressed else inputs.release)(BUTTONS[event.num])
        elif event.num in WHEEL_BUTTONS and pressed:
            inputs.post(EventType.MOTION, WHEEL, WHEEL_BUTTONS[event.num])

    def _add(self, widget: tk.Widget) -> None:
        self._panel.pack(side="right", fill="y")
        widget.pack(fill="x", padx=4, pady=2)

    def add_slider(
        self, text: str, minimum: float, maximum: float, step: float, held: WidgetValue
    ) -> None:
        scale = tk.Scale(self._panel, label=text, from_=minimum, to=maximum, resolution=step)
        scale.configure(orient="horizontal", length=160)
        shown = scale.get()

        def refresh() -> None:
            nonlocal shown
            if scale.get() != shown:  # The user has moved it.
                held.value = scale.get()
            scale.set(held.value)
            shown = scale.get()

        self._add(scale)
        self._refreshers.append(refresh)

    def add_label(self, text: str, held: WidgetValue) -> None:
        label = tk.Label(self._panel, anchor="w")
        self._add(label)
        self._refreshers.append(lambda: label.configure(text=f"{text}: {held.value:.6g}"))

    def add_button(self, text: str, key: str) -> None:
        def click() -> None:
            self._inputs.post(EventType.PRESS, key)

        self._add(tk.Button(self._panel, text=text, command=click, takefocus=False))

    def show(self, image: Image.Image) -> None:
        self._photo.paste(image)
        self.handle_events()

    def handle_events(self) -> None:
        self._root.update()
        for refresh in self._refreshers:
            refresh()

    def close(self) -> None:
        self._root.destroy()


def _key_of(event: Any) -> str:
    name: str = event.keysym
    if len(name) == 1:
        return name.lower()
    return event.char if event.char and event.char.isprintable() else name
