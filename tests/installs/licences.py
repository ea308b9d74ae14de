"""licences.py WHEEL fails unless the wheel has the licence of each library in it."""

import re
import sys
import zipfile

files = "\n".join(zipfile.ZipFile(sys.argv[1]).namelist())
# auditwheel chooses these, by what the machine's LLVM was built with.
added = re.findall(r"^treadle\.libs/lib(\w+)", files, re.MULTILINE)
missing = [
    name for name in ["LLVM", *added] if f".dist-info/licenses/licenses/{name}.txt" not in files
]
if missing:
    sys.exit(
        f"The wheel lacks the licence of {' and '.join(missing)}. Add it as licenses/NAME.txt."
    )
