package setup

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/dustin/go-humanize"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/ingest/fill"
)

const (
	// outsideHeap is the program's own pages, which Go's memory limit does not count.
	outsideHeap = 40 << 20
	// pipelineOverhead does not shrink with the limit: codecs, connections, and
	// a producer's record batch at each stage of reading.
	pipelineOverhead = 12 << 20
	// The rest of a pipeline's share of the heap is spent in eighths: two batches
	// with their spare capacity take three, the copies for compression two, fetching and
	// decoding one, sorting a half, and the rest is the collector's room.
	shareParts     = 8
	leastPart      = 1 << 20
	defaultMaxRows = 1 << 20
	// Larger batches buy nothing: parts of this size are already cheap for the server.
	largestDefaultBatch = 256 << 20
	// heapPerCore allows for the codecs' buffers, which Go pools by core.
	heapPerCore = 16 << 20
)

// ApplyMemoryLimit also gives up the cores that the limit cannot pay for.
func ApplyMemoryLimit(cfg *config.Config) {
	debug.SetMemoryLimit(heapLimit(cfg))
	if cores := int(heapLimit(cfg) / heapPerCore); cores < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cores)
	}
}

// heapLimit leaves a margin, as Go's limit is a soft one.
func heapLimit(cfg *config.Config) int64 { return (cfg.MemoryLimit - outsideHeap) * 9 / 10 }

// limits divides memory_limit evenly among the pipelines.
func limits(cfg *config.Config, p *config.Pipeline) (fill.Limits, error) {
	pipelines := int64(len(cfg.Pipelines))
	part := (heapLimit(cfg)/pipelines - pipelineOverhead) / shareParts
	if part < leastPart {
		needed := pipelines*(pipelineOverhead+shareParts*leastPart)*10/9 + outsideHeap
		return fill.Limits{}, fmt.Errorf("%d busy pipelines would exceed a memory_limit of %s: raise memory_limit to %dMiB or more",
			pipelines, humanize.IBytes(uint64(cfg.MemoryLimit)), needed>>20+1)
	}
	if p.Batch.MaxBytes > part {
		return fill.Limits{}, fmt.Errorf("batch.max_bytes is %s, and memory_limit leaves room for %s: raise memory_limit",
			humanize.IBytes(uint64(p.Batch.MaxBytes)), humanize.IBytes(uint64(part)))
	}
	return fill.Limits{
		MaxWait:    p.Batch.MaxWait,
		MaxRows:    cmp.Or(p.Batch.MaxRows, defaultMaxRows),
		MaxBytes:   int(cmp.Or(p.Batch.MaxBytes, min(part, largestDefaultBatch))),
		FetchBytes: int(part),
	}, nil
}
