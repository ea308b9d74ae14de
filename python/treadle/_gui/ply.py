"""`ti.tools.PLYWriter`: points and faces, in the PLY format that 3-D programs import."""

import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCALARS = {
    "char": "i1",
    "uchar": "u1",
    "short": "<i2",
    "ushort": "<u2",
    "int": "<i4",
    "uint": "<u4",
    "float": "<f4",
    "double": "<f8",
}
CORNERS = {"tri": 3, "quad": 4}


class Element:
    """A table with a row for each vertex, or for each face."""

    def __init__(self, name: str, count: int) -> None:
        self.name, self.count = name, count
        self.properties: list[str] = []
        self.columns: list[NDArray[Any]] = []

    def add(self, key: str, scalar: str, values: Any) -> None:
        """Several values for each row become the properties key_1, key_2 and so on."""
        if key.split() != [key]:
            raise ValueError(f"the name of a channel must be one word, not {key!r}")
        if scalar not in SCALARS:
            reason = f"its type must be one of {', '.join(SCALARS)}, not {scalar!r}"
            warnings.warn(f"'{key}' is left out: {reason}", stacklevel=3)
            return
        table = np.array(values, SCALARS[scalar])
        if not self.count or not table.size or table.size % self.count:
            raise ValueError(
                f"'{key}' has {table.size} values for {self.count} rows of {self.name}"
            )
        columns = table.reshape(self.count, -1).T
        keys = [f"{key}_{i + 1}" for i in range(len(columns))] if len(columns) > 1 else [key]
        self.properties += [f"property {scalar} {each}" for each in keys]
        self.columns += list(columns)

    def header(self) -> list[str]:
        return [f"element {self.name} {self.count}", *self.properties]

    def body(self, as_text: bool) -> bytes:
        if not self.columns:
            raise ValueError(f"no {self.name} data has been added")
        if not as_text:
            return np.rec.fromarrays(self.columns).tobytes()
        rows = zip(*self.columns, strict=True)
        return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


class PLYWriter:
    """docs/pictures.md describes it."""

    def __init__(
        self,
        num_vertices: int,
        num_faces: int = 0,
        face_type: str = "tri",
        comment: str = "treadle",
    ) -> None:
        if face_type not in CORNERS:
            raise ValueError(f"face_type must be 'tri' or 'quad', not {face_type!r}")
        self._vertices, self._faces = Element("vertex", num_vertices), Element("face", num_faces)
        self._corners, self._comment = CORNERS[face_type], " ".join(comment.splitlines())

    def add_vertex_channel(self, key: str, data_type: str, data: Any) -> None:
        self._vertices.add(key, data_type, data)

    def _add_floats(self, **channels: Any) -> None:
        for key, values in channels.items():
            self._vertices.add(key, "float", values)

    def add_vertex_pos(self, x: Any, y: Any, z: Any) -> None:
        self._add_floats(x=x, y=y, z=z)

    def add_vertex_normal(self, nx: Any, ny: Any, nz: Any) -> None:
        self._add_floats(nx=nx, ny=ny, nz=nz)

    def add_vertex_vel(self, vx: Any, vy: Any, vz: Any) -> None:
        self._add_floats(vx=vx, vy=vy, vz=vz)

    def add_vertex_color(self, r: Any, g: Any, b: Any) -> None:
        self._add_floats(red=r, green=g, blue=b)

    def add_vertex_alpha(self, alpha: Any) -> None:
        self._add_floats(Alpha=alpha)

    def add_vertex_rgba(self, r: Any, g: Any, b: Any, a: Any) -> None:
        self._add_floats(red=r, green=g, blue=b, Alpha=a)

    def add_vertex_id(self) -> None:
        self._vertices.add("id", "int", np.arange(self._vertices.count))

    def add_vertex_piece(self, piece: Any) -> None:
        self._vertices.add("piece", "int", piece)

    def add_faces(self, indices: Any) -> None:
        corners = np.array(indices, SCALARS["int"]).reshape(self._faces.count, self._corners)
        self._faces.properties.append("property list uchar int vertex_indices")
        self._faces.columns += [np.full(len(corners), self._corners, np.uint8), *corners.T]

    def add_face_channel(self, key: str, data_type: str, data: Any) -> None:
        self._faces.add(key, data_type, data)

    def add_face_id(self) -> None:
        self._faces.add("id", "int", np.arange(self._faces.count))

    def add_face_piece(self, piece: Any) -> None:
        self._faces.add("piece", "int", piece)

    def _write(self, path: str | os.PathLike[str], as_text: bool) -> None:
        elements = [self._vertices, self._faces] if self._faces.count else [self._vertices]
        encoding = "ascii" if as_text else "binary_little_endian"
        lines = ["ply", f"format {encoding} 1.0", f"comment {self._comment}"]
        lines += [line for element in elements for line in element.header()]
        parts = ["\n".join([*lines, "end_header\n"]).encode()]
        parts += [element.body(as_text) for element in elements]
        with open(path, "wb") as file:
            file.writelines(parts)

    def export(self, path: str | os.PathLike[str]) -> None:
        self._write(path, as_text=False)

    def export_ascii(self, path: str | os.PathLike[str]) -> None:
        self._write(path, as_text=True)

    def export_frame(self, series_num: int, path: str | os.PathLike[str]) -> None:
        self.export(_numbered(path, series_num))

    def export_frame_ascii(self, series_num: int, path: str | os.PathLike[str]) -> None:
        self.export_ascii(_numbered(path, series_num))


def _numbered(path: str | os.PathLike[str], number: int) -> str:
    return f"{os.fspath(path).removesuffix('.ply')}_{number:06d}.ply"
