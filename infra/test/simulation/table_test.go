package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

// table is the table port, in memory, with DynamoDB's faults.
type table struct {
	*deployment
	rows    map[string]map[string]cloud.Row // by partition and sort key
	version cloud.Version
	// lagging holds the old contents of rows whose commit has not returned yet. Functions still read those.
	lagging map[cloud.Key]cloud.Row
	// replica holds what each row was before its latest write. Eventually consistent reads get that for replicaLag.
	replica map[cloud.Key]overwritten
}

const replicaLag = time.Second

type overwritten struct {
	cloud.Row
	at time.Time
}

func (t *table) Identity(context.Context) (string, error) { return strconv.Itoa(t.number), nil }

func (t *table) row(key cloud.Key) cloud.Row {
	row := t.rows[key.Partition][key.Sort]
	row.Key = key
	return row
}

func (t *table) read(ctx context.Context, key cloud.Key, c cloud.Consistency) cloud.Row {
	if old := t.replica[key]; c == cloud.Eventual && time.Since(old.at) < replicaLag {
		return old.Row
	}
	if old, lags := t.lagging[key]; lags && invocationOf(ctx) != nil {
		return old
	}
	return t.row(key)
}

func (t *table) put(row cloud.Row) {
	if t.rows[row.Partition] == nil {
		t.rows[row.Partition] = map[string]cloud.Row{}
	}
	t.version++
	row.Version = t.version
	t.rows[row.Partition][row.Sort] = row
}

func (t *table) all() (rows []cloud.Row) {
	for _, partition := range t.rows {
		rows = slices.AppendSeq(rows, maps.Values(partition))
	}
	slices.SortFunc(rows, func(a, b cloud.Row) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Sort, b.Sort))
	})
	return rows
}

func (t *table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	defer t.fence()
	if err := t.enterPort(ctx, "get "+key.Partition+key.Sort); err != nil {
		return cloud.Row{}, err
	}
	return t.read(ctx, key, cloud.Strong), nil
}

func (t *table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	defer t.fence()
	row, err := t.Get(ctx, key)
	if _, busy := t.lagging[key]; busy && err == nil {
		return cloud.Row{}, cloud.ErrConflict
	}
	return row, err
}

func (t *table) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	defer t.fence()
	t.fence()
	first := 0
	tear := -1
	// The read of the keys and settings takes no time. A store holds a mutex meanwhile, and simulated time cannot advance
	// while a goroutine waits for a mutex.
	if len(keys) != 2 || !store.IsKeysOrSettings(keys[0]) || !store.IsKeysOrSettings(keys[1]) {
		if err := t.enterPort(ctx, "get "+keys[0].Partition+keys[0].Sort); err != nil {
			return nil, err
		}
		if len(keys) > 1 && t.injectsInto(ctx, tornRead, 0.03) {
			first = t.random.IntN(len(keys))
			tear = 1 + t.random.IntN(len(keys)-1)
		}
	}
	rows := make([]cloud.Row, len(keys))
	for n := range keys {
		if n == tear {
			t.sleep(t.upTo(10 * roundTrip))
		}
		i := (first + n) % len(keys)
		rows[i] = t.read(ctx, keys[i], c)
	}
	return rows, nil
}

func (t *table) Range(ctx context.Context, r cloud.Range) (page cloud.Page, _ error) {
	defer t.fence()
	if err := t.enterPort(ctx, "range "+r.Partition+r.Prefix); err != nil {
		return page, err
	}
	sorts := slices.Collect(maps.Keys(t.rows[r.Partition]))
	for key := range t.lagging {
		if key.Partition == r.Partition && !slices.Contains(sorts, key.Sort) {
			sorts = append(sorts, key.Sort)
		}
	}
	for _, sort := range sorts {
		row := t.read(ctx, cloud.Key{Partition: r.Partition, Sort: sort}, r.Consistency)
		if row.Version != cloud.Absent && strings.HasPrefix(sort, r.Prefix) &&
			(r.After == "" || sort != r.After && (sort < r.After) == r.Reverse) {
			page.Rows = append(page.Rows, row)
		}
	}
	slices.SortFunc(page.Rows, func(a, b cloud.Row) int { return cmp.Compare(a.Sort, b.Sort) })
	if r.Reverse {
		slices.Reverse(page.Rows)
	}
	if len(page.Rows) > 0 && t.injectsInto(ctx, shortPage, 0.05) {
		r.Limit = 1
	}
	if r.Limit > 0 && len(page.Rows) >= r.Limit {
		page.Rows, page.Next = page.Rows[:r.Limit], page.Rows[r.Limit-1].Sort
	}
	return page, nil
}

func (t *table) Scan(ctx context.Context, cursor string) (page cloud.Page, _ error) {
	const pageRows = 40
	defer t.fence()
	if err := t.enterPort(ctx, "scan "+cursor); err != nil {
		return page, err
	}
	place := func(row cloud.Row) string { return row.Partition + "\x00" + row.Sort }
	page.Rows = slices.DeleteFunc(t.all(), func(row cloud.Row) bool { return place(row) <= cursor })
	if len(page.Rows) > pageRows {
		page.Rows, page.Next = page.Rows[:pageRows], place(page.Rows[pageRows-1])
	}
	return page, nil
}

func (t *table) Commit(ctx context.Context, writes []cloud.Write) error {
	defer t.fence()
	if err := t.enterPort(ctx, "commit "+writes[0].Partition+writes[0].Sort); err != nil {
		return err
	}
	if len(writes) > cloud.MaxCommitWrites {
		t.violation("a commit fits the table", "it has %d writes", len(writes))
	}
	stale := func(w cloud.Write) bool {
		_, busy := t.lagging[w.Key]
		return busy || w.Expect != cloud.AnyVersion && w.Expect != t.row(w.Key).Version
	}
	switch {
	case slices.ContainsFunc(writes, stale), t.injectsInto(ctx, conflict, 0.05):
		return cloud.ErrConflict
	case t.injectsInto(ctx, throttled, 0.02):
		return cloud.ErrThrottled
	}
	if len(writes) > 1 && t.injectsInto(ctx, halfSeen, 0.1) {
		t.applyInHalves(writes)
	} else {
		t.apply(writes)
	}
	switch {
	case t.injectsInto(ctx, diesAfter, 0.03):
		invocationOf(ctx).dead = true
		return errDead
	case t.injectsInto(ctx, falseTimeout, 0.03):
		return context.DeadlineExceeded
	}
	return nil
}

// applyInHalves hides some of a commit's rows for a moment, because DynamoDB isolates plain reads from a transaction
// only row by row.
func (t *table) applyInHalves(writes []cloud.Write) {
	held := slices.DeleteFunc(slices.Clone(writes), func(cloud.Write) bool { return t.chance(0.5) })
	for _, w := range held {
		t.lagging[w.Key] = t.row(w.Key)
	}
	t.apply(writes)
	t.sleep(t.upTo(10 * roundTrip))
	for _, w := range held {
		delete(t.lagging, w.Key)
	}
}

func (t *table) apply(writes []cloud.Write) {
	for _, w := range writes {
		if w.Op != cloud.Check {
			t.replica[w.Key] = overwritten{t.row(w.Key), time.Now()}
		}
		switch w.Op {
		case cloud.Check: // A check writes nothing.
		case cloud.Delete:
			delete(t.rows[w.Partition], w.Sort)
		case cloud.Put:
			if strings.HasPrefix(w.Partition, cloud.EffectPrefix) && t.row(w.Key).Version == cloud.Absent {
				t.stream(w.Key)
			}
			t.checkNoPlaintext("a row", w.Partition+w.Sort+string(w.Data))
			t.put(cloud.Row{Key: w.Key, Data: w.Data, Expires: w.Expires})
		}
	}
	for _, w := range writes {
		if id, ok := headOf(w.Key); ok && w.Op == cloud.Put && t.serving() {
			t.onRequestCommit(id)
		}
	}
}
