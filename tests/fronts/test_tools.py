"""The writers of PLY files and videos."""

import shutil

import numpy as np
import pytest
from PIL import Image

import treadle as ti

pytestmark = pytest.mark.cpu_only


def test_ply(tmp_path):
    writer = ti.tools.PLYWriter(num_vertices=3, num_faces=1)
    writer.add_vertex_pos([0, 1, 0], [0, 0, 1], [0.5] * 3)
    writer.add_vertex_channel("q", "uchar", [[1, 2], [3, 4], [5, 6]])
    with pytest.warns(UserWarning, match="'r' is left out"):
        writer.add_vertex_channel("r", "complex", [7, 8, 9])
    writer.add_faces([2, 1, 0])
    writer.export_frame_ascii(7, tmp_path / "a.ply")
    writer.export(tmp_path / "b.ply")
    header, body = (tmp_path / "a_000007.ply").read_text().split("end_header\n")
    assert "element vertex 3\nproperty float x\n" in header
    assert "property uchar q_2\nelement face 1\nproperty list uchar int vertex_indices\n" in header
    assert body.splitlines()[1:] == ["1.0 0.0 0.5 3 4", "0.0 1.0 0.5 5 6", "3 2 1 0"]
    binary = (tmp_path / "b.ply").read_bytes().split(b"end_header\n")[1]
    assert np.frombuffer(binary, "<f4,<f4,<f4,u1,u1", 3)[1].tolist() == (1, 0, 0.5, 3, 4)
    assert np.frombuffer(binary[42:], "u1,<i4,<i4,<i4").tolist() == [(3, 2, 1, 0)]
    with pytest.raises(ValueError, match="2 values for 3 rows"):
        writer.add_vertex_alpha([1, 1])
    with pytest.raises(ValueError, match="one word"):
        writer.add_vertex_channel("a\nend_header", "int", [1, 2, 3])


@pytest.fixture
def video(tmp_path):
    made = ti.tools.VideoManager(tmp_path / "out", automatic_build=False)
    made.write_frames(np.full((5, 3, 3), shade, np.uint8) for shade in (0, 100, 200))
    return made


def test_gif(video, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RuntimeError, match="needs the ffmpeg program"):
        video.make_video()
    with Image.open(video.get_output_filename(".gif")) as gif:
        gif.seek(2)
        assert (gif.n_frames, gif.size, gif.convert("L").getpixel((0, 0))) == (3, (5, 3), 200)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg")
def test_mp4(video):
    video.make_video(gif=False)
    with open(video.get_output_filename(".mp4"), "rb") as file:
        assert file.read(8)[4:] == b"ftyp"
