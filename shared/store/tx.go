package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store/seal"
)

// Tx is one attempt at a transaction: the rows that it has read, and the single commit that it will make.
//
// Reads return no errors. After a read fails, rows look missing, nothing is committed, and Update or View returns that
// error in place of the function's own result.
type Tx struct {
	Now      time.Time
	Keys     *seal.Keyring
	Settings *settings.Workspace // the cached settings, which are shared and must not be modified
	Retrying bool                // true if an earlier attempt ended in a conflict

	ctx           context.Context
	store         *Store
	workspace     *workspace
	commits       bool // false in a View
	consistency   cloud.Consistency
	rows          map[cloud.Key]*entry
	order         []*entry // in the order of first use, so that commits are deterministic
	pendingKeys   []cloud.Key
	fetched       []cloud.Key // the keys that were read, which a retry prefetches
	pendingRanges []cloud.Range
	pages         map[cloud.Range]cloud.Page // prefetched pages that have not been used yet
	afterCommit   []func(context.Context)
	duringCommit  []func(context.Context)
	err           error
}

// entry is a row that the transaction has read or written. Its Version is AnyVersion if it was written without being
// read.
type entry struct {
	cloud.Row
	op    cloud.Op // what the commit does with the row; zero leaves it out
	value any      // the decoded or new value; nil after a delete
}

// typicalRows is about how many rows a transaction on a request touches.
const typicalRows = 24

func newTx(ctx context.Context, s *Store, w *workspace) *Tx {
	return &Tx{
		Now: time.Now().UTC(), Keys: w.keys, Settings: &w.settings,
		ctx: ctx, store: s, workspace: w, rows: make(map[cloud.Key]*entry, typicalRows),
	}
}

// DependOn makes the commit fail if any of the rows has changed since it was read. It is Get without the decoding.
func (tx *Tx) DependOn(keys ...cloud.Key) {
	for i, key := range keys {
		if !tx.holds(key) {
			tx.Prefetch(keys[i+1:]...)
		}
		if e := tx.load(key); e.op == 0 {
			e.op = cloud.Check
		}
	}
}

// DropChecks stops the commit from depending on the rows that have so far only been read. The commit can then succeed
// although they have changed, so each caller must say why that is safe.
func (tx *Tx) DropChecks() {
	for _, e := range tx.order {
		if e.op == cloud.Check {
			e.op = 0
		}
	}
}

// AllowStaleReads makes all later reads eventually consistent. A write to a row that was read stale still conflicts,
// but nothing else notices, so each caller must say why that is safe.
func (tx *Tx) AllowStaleReads() { tx.consistency = cloud.Eventual }

// CommitItems returns how many puts, deletes and checks the commit has so far. The table allows cloud.MaxCommitWrites.
func (tx *Tx) CommitItems() (n int) {
	for _, e := range tx.order {
		if e.op != 0 {
			n++
		}
	}
	return n
}

// AfterCommit registers f to run after a successful commit and before Update returns, concurrently with the other
// callbacks. The process can die first, so use it only to speed up something that is also ensured another way.
func (tx *Tx) AfterCommit(f func(ctx context.Context)) { tx.afterCommit = append(tx.afterCommit, f) }

// ViewDuringCommit runs look in a separate View while the commit is in flight, so that an AfterCommit callback need not
// wait for its reads. The callback gets the result by calling the returned function, at most once.
func ViewDuringCommit[T any](tx *Tx, look func(*Tx) T) func(context.Context) (T, error) {
	var result T
	done := make(chan error, 1)
	tx.duringCommit = append(tx.duringCommit, func(ctx context.Context) {
		var err error
		result, err = View(ctx, tx.store, func(tx *Tx) (T, error) { return look(tx), nil })
		done <- err
	})
	return func(ctx context.Context) (none T, _ error) {
		select {
		case err := <-done:
			return result, err
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

// Restart abandons this attempt and runs the transaction again. Call it when the rows that were read are inconsistent
// because another commit landed between the reads.
func (tx *Tx) Restart() { tx.fail(unavailable(cloud.ErrConflict)) }

// RestartIfChanged reads a row a second time, and calls Restart if it has changed or is changing. Use it to validate a
// conclusion drawn from several reads when there will be no commit to check them.
func (tx *Tx) RestartIfChanged(key cloud.Key) {
	e := tx.load(key)
	if tx.err != nil {
		return
	}
	row, err := tx.store.table.GetIsolated(tx.ctx, key)
	if err != nil {
		tx.fail(unavailable(err))
		return
	}
	if row.Version != e.Version {
		tx.Restart()
	}
}

// fail records the transaction's first error.
func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// track returns the transaction's entry for a row, and creates it from row if there is none.
func (tx *Tx) track(row cloud.Row) *entry {
	e := tx.rows[row.Key]
	if e == nil {
		e = &entry{Row: row}
		tx.rows[row.Key] = e
		tx.order = append(tx.order, e)
	}
	return e
}

// decode decrypts and decodes a row into v. It returns false if the row is missing, deleted, expired or unreadable.
func (tx *Tx) decode(e *entry, v any) bool {
	expired := !e.Expires.IsZero() && !tx.Now.Before(e.Expires)
	if e.Version <= cloud.Absent || e.op == cloud.Delete || expired {
		return false
	}
	err := openRow(tx.Keys, e.Row, v)
	if errors.Is(err, seal.ErrUnknownKey) {
		// The keys may have been rotated since they were cached.
		var w *workspace
		if w, err = tx.store.refresh(tx.ctx, tx.workspace); err == nil {
			tx.workspace, tx.Keys = w, w.keys
			err = openRow(tx.Keys, e.Row, v)
		}
	}
	if err != nil {
		tx.fail(err)
	}
	return err == nil
}

// commit writes the changes and then runs the AfterCommit callbacks. If there are only checks, it does not call the
// table.
func (tx *Tx) commit() error {
	var writes []cloud.Write
	changes := false
	for _, e := range tx.order {
		if e.op == 0 {
			continue
		}
		w := cloud.Write{Op: e.op, Key: e.Key, Expect: e.Version}
		if e.op == cloud.Put {
			data, err := sealRow(tx.Keys, e.Key, e.value)
			if err != nil {
				return err
			}
			w.Data, w.Expires = data, e.Expires
		}
		changes = changes || e.op != cloud.Check
		writes = append(writes, w)
	}
	for _, f := range tx.duringCommit {
		go f(tx.ctx)
	}
	if changes {
		if err := tx.store.table.Commit(tx.ctx, writes); err != nil {
			return unavailable(err)
		}
	}
	tx.runAfterCommit()
	return nil
}

func (tx *Tx) runAfterCommit() {
	if len(tx.afterCommit) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(tx.ctx), afterCommitTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, f := range tx.afterCommit {
		all.Go(func() { f(ctx) })
	}
	all.Wait()
}

// Prefetch queues rows to be read in the transaction's next round trip to the table. It does no I/O itself, and does
// not make the commit depend on the rows. Use it before reading a list of rows, and on a request's main path.
func (tx *Tx) Prefetch(keys ...cloud.Key) { tx.pendingKeys = append(tx.pendingKeys, keys...) }

// PrefetchForCommit is Prefetch for rows that are needed only to commit. It does nothing in a View.
func (tx *Tx) PrefetchForCommit(keys ...cloud.Key) {
	if tx.commits {
		tx.Prefetch(keys...)
	}
}

// PrefetchRange queues the first page of a range for the next round trip. Only an Each over an identical range uses it.
func (tx *Tx) PrefetchRange(r cloud.Range) {
	if _, read := tx.pages[r]; !read && !slices.Contains(tx.pendingRanges, r) {
		tx.pendingRanges = append(tx.pendingRanges, r)
	}
}

// PrefetchList is PrefetchRange for a later List that has no filter.
func (tx *Tx) PrefetchList(r cloud.Range) { tx.PrefetchRange(withOneExtraRow(r)) }

// holds reports whether the transaction already holds a row.
func (tx *Tx) holds(key cloud.Key) bool { return tx.rows[key] != nil }

// load returns the entry for a row, and reads the row first if the transaction does not hold it.
func (tx *Tx) load(key cloud.Key) *entry {
	if !tx.holds(key) {
		tx.Prefetch(key)
		tx.fetch()
	}
	return tx.track(cloud.Row{Key: key})
}

// page returns the first page of a range, which may have been prefetched.
func (tx *Tx) page(r cloud.Range) cloud.Page {
	if _, read := tx.pages[r]; !read {
		tx.PrefetchRange(r)
		tx.fetch()
	}
	page := tx.pages[r]
	delete(tx.pages, r)
	return page
}

// fetch reads all the queued keys and ranges in parallel.
func (tx *Tx) fetch() {
	if tx.err != nil {
		return
	}
	var keys []cloud.Key
	for _, key := range tx.pendingKeys {
		if !tx.holds(key) {
			tx.track(cloud.Row{Key: key}) // a repeat of the key is now skipped
			keys = append(keys, key)
		}
	}
	tx.fetched = append(tx.fetched, keys...)
	ranges := tx.pendingRanges
	tx.pendingKeys, tx.pendingRanges = nil, nil

	var rows []cloud.Row
	var reads []func() error
	if len(keys) > 0 {
		reads = append(reads, func() (err error) {
			rows, err = tx.store.table.GetMany(tx.ctx, keys, tx.consistency)
			return err
		})
	}
	pages := make([]cloud.Page, len(ranges))
	for i, r := range ranges {
		if tx.consistency == cloud.Eventual {
			r.Consistency = cloud.Eventual
		}
		reads = append(reads, func() (err error) {
			pages[i], err = tx.store.table.Range(tx.ctx, r)
			return err
		})
	}
	if err := runParallel(reads); err != nil {
		tx.fail(unavailable(err))
		return
	}
	for i, row := range rows {
		row.Key = keys[i]
		tx.rows[row.Key].Row = row
	}
	for i, r := range ranges {
		if tx.pages == nil {
			tx.pages = map[cloud.Range]cloud.Page{}
		}
		tx.pages[r] = pages[i]
	}
}

func runParallel(calls []func() error) error {
	if len(calls) == 1 {
		return calls[0]()
	}
	var all errgroup.Group
	for _, call := range calls {
		all.Go(call)
	}
	return all.Wait()
}
