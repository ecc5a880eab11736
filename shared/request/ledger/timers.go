package ledger

import (
	"context"
	"time"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/notify/socket"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// Timers and sweeps decide nothing. They only open and save a request, so that people are notified of what Open
// found.
var (
	leaseTimer    = outbox.Kind[leaseRef]{Name: "request.lease", Queue: cloud.JobsQueue}
	approvalTimer = outbox.Kind[api.RequestID]{Name: "request.approval", Queue: cloud.JobsQueue}
	continueSweep = outbox.Kind[sweep]{Name: "request.sweep", Queue: cloud.JobsQueue, Claimed: true}
)

const sweepPageRows = 50

// leaseRef names the lease that a timer watches.
type leaseRef struct {
	Request api.RequestID `json:"request"`
	Hash    string        `json:"hash"`
}

// sweep is a position in one of an account's boxes, from which a paged job continues.
type sweep struct {
	Account api.AccountID `json:"account"`
	Box     api.Box       `json:"box"`
	After   string        `json:"after,omitempty"`
}

// setTimers starts a timer for a new lease, and for a new approval to act. Renewing a lease only moves its expiry.
func (l *Ledger) setTimers(tx *store.Tx, e *Entry) {
	if e.Leased() && (!e.stored.Leased() || e.stored.Lease.Hash != e.Lease.Hash) {
		l.outbox.EmitViaStream(tx, e.Lease.Expires, leaseTimer.With(leaseRef{e.Proposal.ID, e.Lease.Hash}))
	}
	if e.hasEvent(request.Approved) && e.Access == api.Action {
		l.outbox.EmitAt(tx, tx.Now.Add(request.ApprovalLifetime), approvalTimer.With(e.Proposal.ID))
	}
}

// Handlers returns the handlers of the ledger's effects.
func (l *Ledger) Handlers() []outbox.Handler {
	return []outbox.Handler{
		leaseTimer.Handle(l.checkLease),
		approvalTimer.Handle(func(ctx context.Context, id api.RequestID, _ outbox.Attempt) error {
			_, err := l.refreshIf(ctx, id, func(h *request.Head, _ time.Time) bool { return !h.State.Ended() })
			return err
		}),
		reminderTimer.Handle(l.remind),
		account.AccessReduced.Handle(l.sweepAccount),
		continueSweep.Handle(l.sweepPage),
		account.ControlsLifted.Handle(l.resumeAccount),
		account.RetentionDue.Handle(func(ctx context.Context, id api.AccountID, a outbox.Attempt) error {
			return l.applyRetention(ctx, sweep{Account: id}, a)
		}),
		continueRetention.Handle(l.applyRetention),
		updateSearchTextsFrom.Handle(l.updateSearchTexts),
	}
}

// refreshIf opens and saves a request if due reports true for its head. It returns the resulting head, or nil if
// there is no such request. Most timers find nothing due, and then read only one row.
func (l *Ledger) refreshIf(
	ctx context.Context, id api.RequestID, due func(*request.Head, time.Time) bool,
) (*request.Head, error) {
	return store.Update(ctx, l.store, func(tx *store.Tx) (*request.Head, error) {
		h := headRow(id).Peek(tx)
		if h == nil {
			return nil, nil
		}
		if !due(&h.Head, tx.Now) {
			return &h.Head, nil
		}
		return l.refresh(tx, id), nil
	})
}

// refresh opens and saves a request, which stores whatever Open applied to it.
func (l *Ledger) refresh(tx *store.Tx, id api.RequestID) *request.Head {
	e := Open(tx, id)
	if e == nil {
		return nil
	}
	l.Save(tx, e, account.Caller{})
	return e.Head
}

// checkLease handles a lease's timer. It lets an expired lease lapse, and sets itself again for one that was
// renewed.
func (l *Ledger) checkLease(ctx context.Context, lease leaseRef, _ outbox.Attempt) error {
	expired := func(h *request.Head, now time.Time) bool { return h.Leased() && !now.Before(h.Lease.Expires) }
	h, err := l.refreshIf(ctx, lease.Request, expired)
	if h != nil && h.Leased() && h.Lease.Hash == lease.Hash {
		return &outbox.RetryLater{At: h.Lease.Expires.Add(time.Millisecond)}
	}
	return err
}

// sweepAccount refreshes an account's unfinished requests after its authority was reduced. It sweeps now and again
// later, because a request that is moving between two boxes can briefly be in neither.
func (l *Ledger) sweepAccount(ctx context.Context, id api.AccountID, a outbox.Attempt) error {
	unfinished := []api.Box{api.BoxActive, api.BoxSent, api.BoxWaiting}
	for _, box := range unfinished {
		if err := l.sweepPage(ctx, sweep{Account: id, Box: box}, a); err != nil {
			return err
		}
	}
	err := l.store.Do(ctx, func(tx *store.Tx) error {
		for _, box := range unfinished {
			l.outbox.EmitAt(tx, tx.Now.Add(commitVisibleWithin), continueSweep.With(sweep{Account: id, Box: box}))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.sockets.CloseRevoked(ctx, id)
}

// resumeAccount runs when the workspace's controls are relaxed. It wakes the account's workers, and shares the
// replies that a pause held back.
func (l *Ledger) resumeAccount(ctx context.Context, id api.AccountID, a outbox.Attempt) error {
	err := l.store.Do(ctx, func(tx *store.Tx) error {
		w := socket.Wake{Account: id, Topics: []api.Topic{api.TopicInbox}}
		for _, connection := range account.AgentConnections(tx, id) {
			w.Topics = append(w.Topics, socket.WorkTopic(connection))
		}
		l.sockets.PushAndRepeat(tx, w)
		return nil
	})
	if err != nil {
		return err
	}
	return l.sweepPage(ctx, sweep{Account: id, Box: api.BoxActive}, a)
}

// sweepPage refreshes one page of a box, and emits an effect for the next page.
func (l *Ledger) sweepPage(ctx context.Context, s sweep, _ outbox.Attempt) error {
	page, err := store.View(ctx, l.store, func(tx *store.Tx) (api.Page[api.Summary], error) {
		return List(tx, s.Account, s.Box, s.After, sweepPageRows), nil
	})
	if err != nil {
		return err
	}
	for _, item := range page.Items {
		err := l.store.Do(ctx, func(tx *store.Tx) error {
			l.refresh(tx, item.ID)
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.After = page.Next
	if s.After == "" {
		return nil
	}
	return l.store.Do(ctx, func(tx *store.Tx) error {
		l.outbox.Emit(tx, continueSweep.With(s))
		return nil
	})
}
