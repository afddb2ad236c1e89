// Keeps 64 MiB in V8's heap.
globalThis.kept = Array.from({ length: 1024 }, () => new Array(8192).fill(0.5));
console.log(String(process.memoryUsage().heapUsed));
if (process.argv[2] === 'wait') setInterval(() => {}, 1e6);
