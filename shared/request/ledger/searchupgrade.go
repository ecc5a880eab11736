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

// After an upgrade, a job brings the search texts into line with the boxes of ended requests. It adds those that are
// missing or of another version. It also removes those of deleted requests, which the first release leaves behind if it
// serves the table again, as it does after a deployment that failed.

// searchUpgrade records which runs of the job have been started.
type searchUpgrade struct {
	Version  int    `json:"version"`            // the search.Version that the first run was for
	Release  string `json:"release"`            // the workspace's release at that time
	Repeated bool   `json:"repeated,omitempty"` // whether the second run has been started
}

var (
	searchUpgradeRow = store.At[searchUpgrade]("search", "upgrade")
	// updateSearchTextsFrom carries the cursor of the next page of the table.
	updateSearchTextsFrom = outbox.Kind[string]{Name: "request.searchtexts", Queue: cloud.JobsQueue, Claimed: true}
)

// UpdateSearchTextsIfDue starts the job for each version of search text. That can be during a deployment that then
// fails, so it starts the job once more when the workspace's release changes, which only a finished deployment does.
func (l *Ledger) UpdateSearchTextsIfDue(ctx context.Context) error {
	return l.store.Do(ctx, func(tx *store.Tx) error {
		started := searchUpgradeRow.GetOrNew(tx)
		switch {
		case started.Version != search.Version:
			started = &searchUpgrade{Version: search.Version, Release: tx.Settings.Release}
		case started.Release != tx.Settings.Release && !started.Repeated:
			started.Repeated = true
		default:
			return nil
		}
		searchUpgradeRow.Put(tx, started)
		l.outbox.Emit(tx, updateSearchTextsFrom.With(""))
		return nil
	})
}

// updateSearchTexts does the job for one page of the table, and emits an effect for the next page.
func (l *Ledger) updateSearchTexts(ctx context.Context, cursor string, _ outbox.Attempt) error {
	pick := func(row cloud.Row) bool { return partyOfSearchRow(row.Key) != "" }
	next, err := l.store.SweepPage(ctx, cursor, pick, updateSearchText)
	if err != nil || next == "" {
		return err
	}
	return l.store.Do(ctx, func(tx *store.Tx) error {
		l.outbox.Emit(tx, updateSearchTextsFrom.With(next))
		return nil
	})
}

// partyOfSearchRow returns whose search text or entry of an ended request a row is, or "" if it is neither.
func partyOfSearchRow(key cloud.Key) api.AccountID {
	if id, isText := strings.CutPrefix(key.Partition, searchTextPrefix); isText {
		return api.AccountID(id)
	}
	return partyOfDoneBox(key.Partition)
}

// updateSearchText takes the key of either an entry or its search text. Whatever it writes depends on the entry, which
// deleting a request changes, so it cannot bring back what was deleted.
func updateSearchText(tx *store.Tx, key cloud.Key) {
	party := partyOfSearchRow(key)
	entryRow, textRow := store.At[boxEntry](boxPartition(party, api.BoxDone), key.Sort), searchTextRow(party, key.Sort)
	tx.Prefetch(entryRow.Key, textRow.Key)
	entry, text := entryRow.Peek(tx), textRow.Peek(tx)
	// An entry with no state was written by a release that has no search texts.
	if entry != nil && entry.State != "" && text != nil && text.IsCurrent() {
		return
	}
	tx.DependOn(entryRow.Key)
	if entry == nil {
		textRow.Delete(tx)
	} else if r := Peek(tx, entry.ID); r != nil {
		putEntry(tx, r, entryRow.Partition)
	}
}
