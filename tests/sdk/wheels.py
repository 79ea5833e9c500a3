"""Writes a few tiny wheels into a folder, so that tests of dependencies need no package index."""

import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

PURE = "py3-none-any"
NATIVE = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")


def wheel(name, tag, files, requires=""):
    info = f"{name}-1.0.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}"
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files)
    with ZipFile(folder / f"{name}-1.0-{tag}.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


folder = Path(sys.argv[1])
folder.mkdir()
wheel("native", NATIVE, {"native/__init__.py": "", "native/core.so": ""})
wheel("needs_native", PURE, {"needs_native.py": ""}, "Requires-Dist: native\n")
wheel("speedy", NATIVE, {"speedy/__init__.py": "KIND = 'native'", "speedy/core.so": ""})
wheel("speedy", PURE, {"speedy/__init__.py": "KIND = 'pure'"})
