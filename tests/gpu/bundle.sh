#!/usr/bin/env bash
# bundle.sh BUILD LIBDIR CUPTI: gathers the GPU checks in BUILD/gpu-bundle, with all that they need
# but glibc, the driver, PyTorch and CuPy.
set -euo pipefail
readonly build=$1 libdir=$2 cupti=$3 bundle=$1/gpu-bundle limit=40000000
# Debian's build has the modules that the checks use linked in.
readonly python=/usr/bin/python3
source=$(dirname "$0")

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib/cupti,lib/system,"$libdir"}
cp -R "$source"/{run,checks,programs} "$bundle"
cp -L "$build"/bin/tidemark{,-gpu-probe,-cuda-example,-time-limit} "$python" "$bundle/bin"
cp -L "$build/lib/libtidemark.so.0" "$bundle/$libdir"
cp -RL "$build/$libdir/tidemark" "$bundle/$libdir"
find "$bundle" -name __pycache__ -prune -exec rm -r {} +
cp -L "$cupti".1[0-9] "$bundle/lib/cupti"
"$python" -BI "$source/pack_python.py" "$bundle"
ldd "$bundle"/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|tidemark)\.so/ { print $3 }' | sort -u |
    xargs cp -L -t "$bundle/lib/system"

strip --strip-debug "$bundle"/bin/tidemark{,-time-limit} "$bundle/$libdir"/{,tidemark/}*.so*
# The stacks of a hang need the command's symbols, which are large. libdw reads them compressed too.
objcopy --only-keep-debug "$bundle/bin/tidemark" "$bundle/symbols"
xz -2 "$bundle/symbols"
objcopy --strip-all --add-section .gnu_debugdata="$bundle/symbols.xz" "$bundle/bin/tidemark"
rm "$bundle/symbols.xz"
# Not LD_LIBRARY_PATH, which would reach the machine's own Python.
for program in "$bundle"/bin/*; do
    patchelf --force-rpath --set-rpath "\$ORIGIN/../lib/system:\$ORIGIN/../$libdir" "$program"
done

bytes=$(du -sb "$bundle" | cut -f1)
echo "$bundle: $((bytes / 1000000)) MB, of at most $((limit / 1000000))"
((bytes < limit))
