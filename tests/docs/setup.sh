# shellcheck shell=bash
# Fills the current folder with the programs and files that the manual's commands name.

cp "$HERE/app.c" .
cp "$HERE/context.py" train.py
read -ra client < <(pkg-config --cflags --libs tidemark)
cc -g app.c -o app "${client[@]}"
for name in server solver tests; do cp app $name; done

TIDEMARK_OUTPUT=run.tide ./app
tidemark symbolize run.tide
for name in after app before demo; do cp run.tide $name.tide; done
for rank in 0 1; do
    RANK=$rank TIDEMARK_OUTPUT=rank%r.tide ./app
    for name in job.rank w; do cp rank$rank.tide $name$rank.tide; done
done

echo 'leak:remember' >known.supp
heaptrack -o heaptrack.app.1234 /bin/true
python3 - <<'PYTHON'
import gzip, json, pickle
block = {"action": "alloc", "addr": 4096, "size": 512, "stream": 0, "frames": []}
pickle.dump({"segments": [], "device_traces": [[block]]}, open("snapshot.pickle", "wb"))
tensor = {"Addr": 4096, "Bytes": 512, "Device Type": 0, "Device Id": -1, "Total Allocated": 512}
event = {"ph": "i", "name": "[memory]", "ts": 1, "pid": 1, "tid": 1, "args": tensor}
with gzip.open("trace.json.gz", "wt") as trace:
    json.dump({"traceEvents": [event]}, trace)
PYTHON

# Stand-ins: a viewer that needs nobody to close it, and a tool that Debian does not have.
mv "$PREFIX/bin/tidemark-viewer" "$TOOLS/real-viewer"
printf '#!/bin/sh\nexec real-viewer --screenshot seen.png "$@"\n' >"$PREFIX/bin/tidemark-viewer"
chmod +x "$PREFIX/bin/tidemark-viewer"
ln -s "$(command -v cat)" "$TOOLS/flamegraph.pl"
