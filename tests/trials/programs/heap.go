// Keeps 64 MiB in Go's heap. With cgo the program is linked dynamically, so its blocks are recorded.
package main

// #include <stdlib.h>
import "C"

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"time"
)

var kept [][]byte

func main() {
	for i := 0; i < 1024; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, 64<<10))
		C.free(C.malloc(100))
	}
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.HeapAlloc)
	if len(os.Args) > 1 {
		time.Sleep(time.Hour)
	}
}
