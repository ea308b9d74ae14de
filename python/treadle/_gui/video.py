"""`ti.tools.VideoManager`: numbered frames, joined into a GIF by Pillow or an MP4 by ffmpeg."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .images import to_image
from .pillow import Image


class VideoManager:
    """docs/pictures.md describes it."""

    def __init__(
        self,
        output_dir: str | os.PathLike[str],
        video_filename: str | None = None,
        *,
        framerate: float = 24,
        automatic_build: bool = True,
    ) -> None:
        if not framerate > 0:
            raise ValueError(f"framerate must be positive, not {framerate}")
        self._stem = Path(output_dir) / (video_filename or "video")
        self._folder = Path(output_dir) / "frames"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._frames: list[Path] = []
        self._framerate, self._automatic = framerate, automatic_build

    def get_output_filename(self, suffix: str) -> str:
        return f"{self._stem}{suffix}"

    def get_frame_directory(self) -> str:
        return str(self._folder)

    def write_frame(self, img: Any) -> None:
        path = self._folder / f"{len(self._frames):06d}.png"
        to_image(img).save(path)
        self._frames.append(path)
        # At each power of two, so that all the builds together cost as much as two.
        if self._automatic and len(self._frames) >= 4 and len(self._frames).bit_count() == 1:
            self.make_video(mp4=shutil.which("ffmpeg") is not None)

    def write_frames(self, images: Iterable[Any]) -> None:
        for image in images:
            self.write_frame(image)

    def clean_frames(self) -> None:
        while self._frames:
            self._frames.pop().unlink(missing_ok=True)

    def make_video(self, mp4: bool = True, gif: bool = True) -> None:
        if not self._frames:
            raise ValueError("no frame has been written")
        if gif:
            self._make_gif()
        if mp4:
            self._make_mp4()

    def _images(self) -> Iterator[Image.Image]:
        for path in self._frames:
            with Image.open(path) as image:
                yield image.convert("RGB")

    def _make_gif(self) -> None:
        images, path = self._images(), self.get_output_filename(".gif")
        duration = 1000 / self._framerate
        next(images).save(path, save_all=True, append_images=images, duration=duration, loop=0)

    def _make_mp4(self) -> None:
        if not shutil.which("ffmpeg"):
            raise RuntimeError("an MP4 needs the ffmpeg program; install it, or pass mp4=False")
        command = f"ffmpeg -nostdin -y -loglevel error -framerate {self._framerate} -i %06d.png"
        # Players want this pixel format, and it wants even sides.
        command += " -pix_fmt yuv420p -vf pad=ceil(iw/2)*2:ceil(ih/2)*2"
        command += f" -frames:v {len(self._frames)}"
        output = os.path.abspath(self.get_output_filename(".mp4"))
        subprocess.run([*command.split(), output], cwd=self._folder, check=True)
