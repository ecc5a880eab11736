package meter

import (
	"context"

	"github.com/errand-relay/errand/infra/test/cost"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/aws/dynamo"
)

const (
	readUnitBytes  = 4 << 10
	writeUnitBytes = 1 << 10
	// transactional is the factor by which a write costs more inside a transaction.
	transactional = 2
	// attributeBytes allows for an item's attribute names, version and expiry.
	attributeBytes = 30
	// indexBytes is what DynamoDB adds to an item when it bills its storage.
	indexBytes = 100
)

func itemBytes(key cloud.Key, data []byte) int {
	return len(key.Partition) + len(key.Sort) + len(data) + attributeBytes
}

// units returns how many units of per bytes an item takes, rounded up. Even a missing row costs one.
func units(bytes, per int) float64 { return float64(max(1, (bytes+per-1)/per)) }

type table struct {
	cloud.Table
	direct cloud.Table // the same table without modelled delays
	*Meter
}

// load returns a partition's entry in the reading. The caller must hold the lock.
func (m *Meter) load(partition string) *Load {
	if m.reading.Partitions[partition] == nil {
		m.reading.Partitions[partition] = &Load{Commits: map[string]int{}}
	}
	return m.reading.Partitions[partition]
}

func (m *Meter) countRead(partition string, bytes int, c cloud.Consistency) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := units(bytes, readUnitBytes)
	if c == cloud.Eventual {
		n /= 2
	}
	m.reading.Used[cost.Reads] += n
	m.load(partition).Reads += n
}

func (m *Meter) countWrite(key cloud.Key, n float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	load := m.load(key.Partition)
	m.reading.Used[cost.Writes] += n
	load.Writes += n
	load.Commits[key.Sort]++
}

func (t table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	row, err := t.Table.Get(ctx, key)
	t.countRead(key.Partition, itemBytes(key, row.Data), cloud.Strong)
	return row, err
}

func (t table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	row, err := t.Table.GetIsolated(ctx, key)
	for range 2 { // A transactional read is billed twice.
		t.countRead(key.Partition, itemBytes(key, row.Data), cloud.Strong)
	}
	return row, err
}

func (t table) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	rows, err := t.Table.GetMany(ctx, keys, c)
	seen := map[cloud.Key]bool{}
	for i, row := range rows {
		if key := keys[i]; !seen[key] {
			seen[key] = true
			t.countRead(key.Partition, itemBytes(key, row.Data), c)
		}
	}
	return rows, err
}

func (t table) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	page, err := t.Table.Range(ctx, r)
	bytes := 0
	for _, row := range page.Rows {
		bytes += itemBytes(row.Key, row.Data)
	}
	t.countRead(r.Partition, bytes, r.Consistency)
	return page, err
}

// Commit counts as DynamoDB does: checks and deletes cost too, each by the larger of the row's sizes before and after,
// and even if the commit fails.
func (t table) Commit(ctx context.Context, writes []cloud.Write) error {
	factor := 1.0
	if !dynamo.IsSingleItemWrite(writes) {
		factor = transactional
	}
	for _, w := range writes {
		before, _ := t.direct.Get(ctx, w.Key) // If this read fails, so does the commit, which reports it.
		t.countWrite(w.Key, factor*units(max(itemBytes(w.Key, w.Data), itemBytes(w.Key, before.Data)), writeUnitBytes))
	}
	return t.Table.Commit(ctx, writes)
}

// Stored measures what a table and a bucket hold.
func Stored(ctx context.Context, ports cloud.Ports) (held cost.Growth, _ error) {
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := ports.Table.Scan(ctx, cursor)
		if err != nil {
			return held, err
		}
		for _, row := range page.Rows {
			held.TableGB += gigabytes(itemBytes(row.Key, row.Data) + indexBytes)
		}
		cursor = page.Next
	}
	return held, addBlobs(ctx, ports.Blob, &held)
}
