"""pack_python.py BUNDLE: adds the part of this Python's standard library that the checks import."""

import modulefinder
import py_compile
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

# The library imports these only to test itself, or for work that the checks do not ask of it.
UNUSED = ["doctest", "email", "pdb", "pydoc", "tarfile", "test", "unittest"]
# The interpreter loads these by name.
CODECS = ["aliases", "ascii", "cp437", "latin_1", "utf_8"]
# The other compiled modules are optional, and some would bring large libraries.
EXTENSIONS = ["_contextvars", "_json"]

bundle, library = Path(sys.argv[1]), Path(modulefinder.__file__).parent
finder = modulefinder.ModuleFinder([str(bundle / "checks"), str(library)], excludes=UNUSED)
finder.run_script(str(bundle / "checks/main.py"))
finder.import_hook("encodings", fromlist=CODECS)
sources = {Path(vars(module)["__file__"] or "") for module in finder.modules.values()}

# Python takes the folder above its executable for its home if that has this folder and archive.
extensions = bundle / "lib" / library.name / "lib-dynload"
archive = bundle / "lib" / f"{library.name.replace('.', '')}.zip"

extensions.mkdir(parents=True)
for name in EXTENSIONS:
    for extension in library.glob(f"lib-dynload/{name}.*"):
        shutil.copy(extension, extensions)
with (
    zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed,
    tempfile.TemporaryDirectory() as scratch,
):
    for source in sorted(source for source in sources if source.is_relative_to(library)):
        py_compile.compile(str(source), f"{scratch}/compiled", doraise=True, optimize=2)
        packed.write(f"{scratch}/compiled", source.relative_to(library).with_suffix(".pyc"))
