package ledger

import (
	"context"
	"strings"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
	"github.com/errand-relay/errand/shared/text/search"
)

// After an upgrade, a job gives a search filter to each ended request that has none, or one of an earlier version.
// Until it has, a search reads those requests, so it is slower but finds the same.

var (
	// filterVersionRow holds the version of filter for which the job was last started.
	filterVersionRow = store.At[int]("search", "filter-version")
	// updateFiltersFrom carries the cursor of the next page of the table.
	updateFiltersFrom = outbox.Kind[string]{Name: "request.filters", Queue: cloud.JobsQueue, Claimed: true}
)

// UpdateFiltersIfDue starts the job, once for each version of filter.
func (l *Ledger) UpdateFiltersIfDue(ctx context.Context) error {
	return l.store.Do(ctx, func(tx *store.Tx) error {
		if *filterVersionRow.GetOrNew(tx) != search.FilterVersion {
			filterVersionRow.Put(tx, new(search.FilterVersion))
			l.outbox.Emit(tx, updateFiltersFrom.With(""))
		}
		return nil
	})
}

// updateFilters does the job for one page of the table, and emits an effect for the next page.
func (l *Ledger) updateFilters(ctx context.Context, cursor string, _ outbox.Attempt) error {
	inDoneBox := func(row cloud.Row) bool {
		return strings.HasPrefix(row.Partition, boxPrefix) && strings.HasSuffix(row.Partition, "#"+string(api.BoxDone))
	}
	next, err := l.store.SweepPage(ctx, cursor, inDoneBox, updateFilter)
	if err != nil || next == "" {
		return err
	}
	return l.store.Do(ctx, func(tx *store.Tx) error {
		l.outbox.Emit(tx, updateFiltersFrom.With(next))
		return nil
	})
}

// updateFilter depends on the entry, which deleting a request changes, so it cannot bring back what was deleted.
func updateFilter(tx *store.Tx, key cloud.Key) {
	row := store.Ref[boxEntry]{Key: key}
	e := row.Get(tx)
	if e == nil || e.Filter.IsCurrent() {
		return
	}
	if r := Peek(tx, e.ID); r != nil {
		row.Put(tx, newBoxEntry(tx, r, key.Partition))
	}
}
