package ledger

import (
	"context"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

var continueRetention = outbox.Kind[sweep]{Name: "request.retention", Queue: cloud.JobsQueue, Claimed: true}

// Erased is emitted when a request loses its content, so that other packages can delete their copies of it.
var Erased = outbox.Kind[api.RequestID]{Name: "request.erased", Queue: cloud.JobsQueue}

// Erase deletes an ended request's content and files, and hides what is left from the accounts in hideFrom. The
// caller must then call Save.
func (l *Ledger) Erase(tx *store.Tx, e *Entry, hideFrom ...api.AccountID) {
	for _, set := range e.Files() {
		for _, part := range set.Parts {
			l.files.Release(tx, part.Upload, e.Proposal.ID)
		}
	}
	e.Erase(hideFrom...)
	l.outbox.Emit(tx, Erased.With(e.Proposal.ID))
}

// applyRetention erases one page of an account's requests that are past the retention period, and emits an effect
// for the next page.
func (l *Ledger) applyRetention(ctx context.Context, s sweep, _ outbox.Attempt) error {
	old, err := store.View(ctx, l.store, func(tx *store.Tx) (old []api.RequestID, _ error) {
		oldestFirst := cloud.Range{Partition: boxPartition(s.Account, api.BoxDone), After: s.After, Limit: sweepPageRows}
		for row, filed := range store.Each[boxEntry](tx, oldestFirst) {
			if len(old) == sweepPageRows || !tx.PastRetention(filed.Created) {
				break
			}
			old = append(old, filed.ID)
			oldestFirst.After = row.Sort
		}
		s.After = oldestFirst.After
		return old, nil
	})
	if err != nil {
		return err
	}
	for _, id := range old {
		err := l.store.Do(ctx, func(tx *store.Tx) error {
			l.eraseIfPastRetention(tx, id)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(old) < sweepPageRows {
		return nil
	}
	return l.store.Do(ctx, func(tx *store.Tx) error {
		l.outbox.Emit(tx, continueRetention.With(s))
		return nil
	})
}

func (l *Ledger) eraseIfPastRetention(tx *store.Tx, id api.RequestID) {
	if e := Open(tx, id); e != nil && e.State.Ended() && tx.PastRetention(e.Updated) {
		l.Erase(tx, e, e.Proposal.Asker.ID, e.Proposal.Owner.ID)
		l.Save(tx, e, account.Caller{})
	}
}
