package delays

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

// function tracks the cold starts of one Lambda function.
type function struct {
	store  *store.Store
	limits *tableLimits // shared by all functions
	starts atomic.Int64 // how often it has been made cold
	start  atomic.Int64 // the extra delay of its next read, after it was made cold
}

func (f *function) chill() {
	f.starts.Add(1)
	f.start.Store(int64(ColdStart))
	f.store.InvalidateCache()
}

func (f *function) slow(p cloud.Ports) cloud.Ports {
	p.Table = table{p.Table, f}
	p.Blob = blob{p.Blob}
	p.Queue = queue{p.Queue}
	p.Keys = keys{p.Keys}
	p.Push = push{p.Push}
	return p
}

type table struct {
	cloud.Table
	*function
}

func (t table) Identity(ctx context.Context) (string, error) {
	time.Sleep(TableRead)
	return t.Table.Identity(ctx)
}

func (t table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	time.Sleep(TableRead)
	row, err := t.Table.Get(ctx, key)
	return row, cmp.Or(err, t.limits.read(key.Partition, cloud.Strong, row))
}

// GetIsolated fails if a commit holds the row.
func (t table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	row, err := t.Get(ctx, key)
	only := []cloud.Write{{Op: cloud.Check, Key: key}}
	if taken := t.limits.hold(only); !taken {
		return cloud.Row{}, cloud.ErrConflict
	}
	t.limits.release(only)
	return row, err
}

// GetMany is the first call that a cold function makes. After each cold start it reports a different version of the
// keys' row, which makes the store unwrap the keys again.
func (t table) GetMany(ctx context.Context, wanted []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	time.Sleep(TableRead + time.Duration(t.start.Swap(0)))
	rows, err := t.Table.GetMany(ctx, wanted, c)
	if len(rows) > 1 && !slices.ContainsFunc(wanted, func(key cloud.Key) bool { return !store.IsKeysOrSettings(key) }) {
		rows[0].Version ^= cloud.Version(t.starts.Load())
	}
	for i, row := range rows {
		err = cmp.Or(err, t.limits.read(wanted[i].Partition, c, row))
	}
	return rows, err
}

func (t table) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	time.Sleep(TableRead)
	page, err := t.Table.Range(ctx, r)
	return page, cmp.Or(err, t.limits.read(r.Partition, r.Consistency, page.Rows...))
}

// Commit takes effect at the end of its delay, which is the latest moment at which a reader could first see it. Until
// then it holds its rows. A commit that meets a held row takes as long, and fails.
func (t table) Commit(ctx context.Context, writes []cloud.Write) error {
	if err := t.limits.write(writes); err != nil {
		return err
	}
	taken := t.limits.hold(writes)
	time.Sleep(Commit)
	if !taken {
		return cloud.ErrConflict
	}
	defer t.limits.release(writes)
	return t.Table.Commit(ctx, writes)
}

// blob does not delay presigning, which makes no network call.
type blob struct{ cloud.Blob }

func (b blob) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	time.Sleep(BlobRequest)
	return b.Blob.Read(ctx, key)
}

func (b blob) Write(ctx context.Context, key string, data []byte) error {
	time.Sleep(BlobRequest)
	return b.Blob.Write(ctx, key, data)
}

func (b blob) Create(ctx context.Context, key string, data []byte) error {
	time.Sleep(BlobRequest)
	return b.Blob.Create(ctx, key, data)
}

func (b blob) List(ctx context.Context, prefix, after string) (cloud.BlobPage, error) {
	time.Sleep(BlobRequest)
	return b.Blob.List(ctx, prefix, after)
}

func (b blob) Delete(ctx context.Context, names []string) error {
	time.Sleep(BlobRequest)
	return b.Blob.Delete(ctx, names)
}

type queue struct{ cloud.Queue }

func (q queue) Send(ctx context.Context, name cloud.QueueName, body string, delay time.Duration) error {
	time.Sleep(QueueSend)
	return q.Queue.Send(ctx, name, body, max(delay, QueueDelivery))
}

type keys struct{ cloud.Keys }

func (k keys) Unwrap(ctx context.Context, wrapped []byte, purpose string) ([]byte, error) {
	time.Sleep(KeyUnwrap)
	return k.Keys.Unwrap(ctx, wrapped, purpose)
}

type push struct{ cloud.Push }

func (p push) Send(ctx context.Context, socket cloud.SocketID, message []byte) error {
	time.Sleep(Push)
	return p.Push.Send(ctx, socket, message)
}
