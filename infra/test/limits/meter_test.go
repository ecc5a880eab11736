package limits_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/shared/cloud"
)

// counts totals the functions' use of the table.
type counts struct {
	calls, read, written int // round trips, rows read and rows written
	writtenByRoutes      int // the rows written by functions that serve routes
	conflicts            int
}

// meter watches the ports of every function.
type meter struct {
	mu           sync.Mutex
	counts       counts
	interference atomic.Pointer[interference]
	// unsent holds, by prefix, the listings that sparseBlob makes up.
	unsent sync.Map
}

// interference is an action that runs between a function's reads and each of its commits, as a flood would.
type interference struct {
	function string
	act      func()
}

func (m *meter) read() counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

func (m *meter) record(change func(*counts)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts.calls++
	change(&m.counts)
}

func (m *meter) wrap(function string, ports cloud.Ports) cloud.Ports {
	table := meteredTable{Table: ports.Table, meter: m, function: function}
	for _, f := range infra.Functions {
		table.servesRoutes = table.servesRoutes || f.Name == function && len(f.Routes) > 0
	}
	ports.Table = table
	ports.Blob = sparseBlob{ports.Blob, &m.unsent}
	return ports
}

type meteredTable struct {
	cloud.Table
	meter        *meter
	function     string
	servesRoutes bool
}

func (t meteredTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	t.meter.record(func(n *counts) { n.read += len(keys) })
	return t.Table.GetMany(ctx, keys, c)
}

func (t meteredTable) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	page, err := t.Table.Range(ctx, r)
	t.meter.record(func(c *counts) { c.read += len(page.Rows) })
	return page, err
}

func (t meteredTable) Commit(ctx context.Context, writes []cloud.Write) error {
	if r := t.meter.interference.Load(); r != nil && r.function == t.function &&
		t.meter.interference.CompareAndSwap(r, nil) {
		r.act()
		t.meter.interference.Store(r)
	}
	err := t.Table.Commit(ctx, writes)
	t.meter.record(func(c *counts) {
		switch {
		case errors.Is(err, cloud.ErrConflict):
			c.conflicts++
		case t.servesRoutes:
			c.writtenByRoutes += len(writes)
			fallthrough
		default:
			c.written += len(writes)
		}
	})
	return err
}

// allocated returns the bytes that the whole process allocates during do.
func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// endlessReader repeats a text for ever, and counts the bytes that are read.
type endlessReader struct {
	text  string
	taken atomic.Int64
}

func (e *endlessReader) Read(p []byte) (int, error) {
	at := int(e.taken.Add(int64(len(p)))) - len(p)
	for n := 0; n < len(p); {
		n += copy(p[n:], e.text[(at+n)%len(e.text):])
	}
	return len(p), nil
}
