package readonly

import (
	"bytes"
	"context"
	"io"
	"iter"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

const (
	blockBytes = 64 << 10
	// MaxTermBytes is the longest term of a Query. The parts of a very long line overlap by this much.
	MaxTermBytes = 256
	excerptBytes = 240
	// batchesQueued is how far the walk runs ahead of the search. Each such batch keeps a folder open.
	batchesQueued = 64
	// batchesAhead is how far a search runs ahead of its results, so that one large file does not stall it.
	batchesAhead = 1024
)

// Counter is what a search looks for.
type Counter interface {
	// Count returns how often each thing that is looked for is in some lines, or nil if none is. It may overwrite them.
	Count(lines []byte) []int
}

// Hit has the counts for one file. They are taken before secrets are masked, so a caller must confirm a match with
// Lines before it shows anything.
type Hit struct {
	Path   string
	Bytes  int64 // the length of the file's text
	Counts []int // nil if nothing was found
}

// Search yields a Hit for each file at or below start that can be read, and that matches glob if there is one. It uses
// every processor, and always yields in the same order.
func (f *Folder) Search(ctx context.Context, start, glob string, counter Counter) iter.Seq[Hit] {
	type job struct {
		batch
		hits chan []Hit
	}
	return func(yield func(Hit) bool) {
		ctx, cancel := context.WithCancel(ctx)
		jobs, inOrder := make(chan job, batchesQueued), make(chan job, batchesAhead)
		var searching sync.WaitGroup
		searching.Go(func() {
			defer close(inOrder)
			defer close(jobs)
			for batch := range f.walk(ctx, start, glob) {
				batch.opened.retain()
				next := job{batch, make(chan []Hit, 1)}
				jobs <- next
				inOrder <- next
			}
		})
		for range runtime.GOMAXPROCS(0) {
			searching.Go(func() {
				buffer := make([]byte, maxLineBytes+blockBytes)
				for job := range jobs {
					job.hits <- searchBatch(ctx, job.batch, counter, buffer)
					job.opened.release()
				}
			})
		}
		// Once the search is cancelled, the remaining jobs end at once, and are received only to let the walk end.
		for job := range inOrder {
			for _, hit := range <-job.hits {
				if ctx.Err() == nil && !yield(hit) {
					cancel()
				}
			}
		}
		searching.Wait()
		cancel()
	}
}

func searchBatch(ctx context.Context, batch batch, counter Counter, buffer []byte) []Hit {
	hits := make([]Hit, 0, len(batch.names))
	for _, name := range batch.visible() {
		if ctx.Err() != nil {
			break
		}
		file, err := batch.opened.openFile(name)
		if err != nil {
			continue
		}
		hit := Hit{Path: filepath.Join(batch.dir, name)}
		isPrivateKey := scanText(file, buffer, func(lines []byte) bool {
			hit.add(len(lines), counter.Count(lines))
			return ctx.Err() == nil
		})
		file.Close()
		if !isPrivateKey { // Not even its name may be shown.
			hits = append(hits, hit)
		}
	}
	return hits
}

func (h *Hit) add(length int, counts []int) {
	h.Bytes += int64(length)
	if h.Counts == nil {
		h.Counts = counts
		return
	}
	for i, count := range counts {
		h.Counts[i] += count
	}
}

// scanText passes a file to visit in blocks of whole lines, until it returns false. It passes nothing of a binary file
// or a private key.
func scanText(file io.Reader, buffer []byte, visit func(lines []byte) bool) (isPrivateKey bool) {
	filled, err := io.ReadFull(file, buffer[:blockBytes])
	if head := buffer[:filled]; hasByteOrderMark(head) {
		file = decode(io.MultiReader(bytes.NewReader(bytes.Clone(head)), file))
		filled, err = io.ReadFull(file, buffer[:blockBytes])
	}
	if head := buffer[:filled]; secretfile.IsPrivateKey(head) {
		return true
	} else if !isText(head) {
		return false
	}
	for kept := 0; err == nil; {
		end := 0
		if last := bytes.LastIndexByte(buffer[kept:filled], '\n'); last >= 0 { // What was kept has no line ending.
			end = kept + last + 1
		}
		next := end
		if filled-end >= maxLineBytes {
			end, next = filled, filled-MaxTermBytes
		}
		if !visit(buffer[:end]) {
			return false
		}
		kept = copy(buffer, buffer[next:filled])
		filled, err = io.ReadFull(file, buffer[kept:kept+blockBytes])
		filled += kept
	}
	visit(buffer[:filled])
	return false
}

func hasByteOrderMark(head []byte) bool {
	start := string(head[:min(len(head), 3)])
	return start == "\uFEFF" || strings.HasPrefix(start, "\xff\xfe") || strings.HasPrefix(start, "\xfe\xff")
}

// excerpt cuts a line down to the part around a match, which lies between two byte offsets.
func excerpt(line string, start, end int) string {
	const before = excerptBytes / 8
	indent := len(line) - len(strings.TrimLeft(line, " \t"))
	if end-indent > excerptBytes && start-indent > before {
		line = "..." + strings.ToValidUTF8(line[min(start-before, len(line)):], "")
	}
	return text.Clip(strings.TrimSpace(line), excerptBytes)
}
