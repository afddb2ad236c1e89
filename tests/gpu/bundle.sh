#!/usr/bin/env bash
# bundle.sh BUILD LIBDIR CUPTI: gathers the GPU checks, and all that they need but glibc, the driver
# and Python, in BUILD/gpu-bundle.
set -euo pipefail
readonly build=$1 libdir=$2 cupti=$3 bundle=$1/gpu-bundle limit=30000000
source=$(dirname "$0")

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib/cupti,lib/system,"$libdir"}
cp "$source"/{run,checks.py,recording.py,train.py} "$bundle"
cp "$build"/bin/tidemark{,-gpu-probe,-cuda-example} "$bundle/bin"
cp -L "$build/lib/libtidemark.so.0" "$bundle/$libdir"
cp -RL "$build/$libdir/tidemark" "$bundle/$libdir"
find "$bundle" -name __pycache__ -prune -exec rm -r {} +
cp -L "$cupti".1[0-9] "$bundle/lib/cupti"
ldd "$bundle/bin/tidemark" | awk '$2 == "=>" && $1 !~ /^lib[cm]\.so/ { print $3 }' |
    xargs cp -L -t "$bundle/lib/system"

strip --strip-debug "$bundle"/bin/tidemark "$bundle/$libdir"/{,tidemark/}*.so*
# Not LD_LIBRARY_PATH, which would reach the programs that it records.
patchelf --force-rpath --set-rpath "\$ORIGIN/../lib/system" "$bundle/bin/tidemark"
patchelf --set-rpath "\$ORIGIN/../$libdir" "$bundle/bin/tidemark-cuda-example"

bytes=$(du -sb "$bundle" | cut -f1)
echo "$bundle: $((bytes / 1000000)) MB, of at most $((limit / 1000000))"
((bytes < limit))
