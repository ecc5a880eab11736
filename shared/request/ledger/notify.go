package ledger

import (
	"context"
	"time"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/notify/socket"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// collectWithin is how long a waiting asker takes to collect a reply. The notification is delayed by that long, and
// dropped if they have collected it.
const collectWithin = 3 * time.Second

// launchWithin is how long an online worker usually takes to launch. The card's edit for an approval is delayed by
// that long, because the edit for the launch makes it unnecessary.
const launchWithin = time.Second

var reminderTimer = outbox.Kind[destination.Notice]{Name: "request.reminder", Queue: cloud.JobsQueue}

// notifyDestinations adds to the commit the messages and card edits that tell the parties of a change. Each goes
// straight to its provider's queue.
func (l *Ledger) notifyDestinations(tx *store.Tx, e *Entry) {
	if e.Erased {
		if !e.stored.Erased && e.Proposal.HasOwner() {
			l.destinations.UpdateCard(tx, e.Proposal.Owner.ID, destination.RequestSubject(e.Proposal.ID))
		}
		return
	}
	if len(e.NewEvents) == 0 || e.State == e.stored.State && e.Digest == e.stored.Digest && !e.justEnded() {
		return
	}
	p := e.Proposal
	n := destination.Notice{Reason: destination.ReasonAsk, Subject: destination.RequestSubject(p.ID), Stamp: e.Digest}
	switch {
	case !p.HasOwner(): // See saveCandidates.
	case e.AwaitsOwner() && !e.hasEvent(request.Drafted): // An owner is not notified of their own draft.
		if sent := l.destinations.Notify(tx, p.Owner.ID, n); sent {
			l.remindLater(tx, e)
		}
	case e.hasEvent(request.Asked): // The request is new, and a standing approval has approved it.
		l.destinations.NotifyCheaply(tx, p.Owner.ID, n)
	case e.launching():
		l.destinations.UpdateCardAfter(tx, 0, p.Owner.ID, n.Subject)
	case e.State == api.Approved && account.PresenceOf(tx, p.Owner.ID, p.Agent.Connection).Online:
		l.destinations.UpdateCardAfter(tx, launchWithin, p.Owner.ID, n.Subject)
	case e.State != api.Preparing:
		l.destinations.UpdateCard(tx, p.Owner.ID, n.Subject)
	}
	askerNeedsNotice := !e.EndedByAsker(p) && p.Asker.ID != p.Owner.ID && !e.OutcomeGoesToOrigin()
	if e.State.Ended() && askerNeedsNotice {
		n.Reason, n.Stamp = destination.ReasonInform, e.OutcomeStamp()
		if e.State == api.Completed {
			n.Delay = collectWithin
		}
		l.destinations.NotifyCheaply(tx, p.Asker.ID, n)
	}
}

// remindLater starts the timer for a reminder of the decision that the request is waiting for.
func (l *Ledger) remindLater(tx *store.Tx, e *Entry) {
	l.outbox.EmitAt(tx, tx.Now.Add(tx.Settings.Limits.RemindAfter), reminderTimer.With(destination.Notice{
		Reason: destination.ReasonRemind, Subject: destination.RequestSubject(e.Proposal.ID), Stamp: e.Digest,
	}))
}

// remind notifies the owner again if the request is still waiting for the same decision.
func (l *Ledger) remind(ctx context.Context, n destination.Notice, _ outbox.Attempt) error {
	id := n.Subject.Request()
	return l.store.Do(ctx, func(tx *store.Tx) error {
		if h := headRow(id).Peek(tx); h == nil || h.State.Ended() {
			return nil
		}
		// A timer can fire twice, so this row records the digest that the owner was last reminded of.
		reminded := store.At[string](partition(id), "reminded")
		if e := Open(tx, id); e != nil && e.AwaitsOwner() && e.Digest == n.Stamp && *reminded.GetOrNew(tx) != n.Stamp {
			reminded.Put(tx, &n.Stamp)
			if e.Proposal.HasOwner() {
				l.destinations.Notify(tx, e.Proposal.Owner.ID, n)
			}
			l.askCandidates(tx, e, n.Reason)
		}
		return nil
	})
}

// justEnded reports whether this commit ends the wait for the request, which it can do without a change of state.
func (e *Entry) justEnded() bool { return e.Ended() && !e.stored.Ended() }

// launching reports whether a worker is waiting for this commit in order to launch. Notifications must not delay
// such a commit, so they leave through the table's stream.
func (e *Entry) launching() bool { return e.stored.State == api.Preparing && e.State == api.Running }

// sendWakeUps tells the listener and both parties' sockets of a change. A party who cannot go on without the news
// is pushed to twice, in case the first push is lost.
func (l *Ledger) sendWakeUps(tx *store.Tx, e *Entry) {
	if len(e.NewEvents) == 0 || e.State == api.Preparing {
		return // Preparing is over in a moment, and a push would only delay the launch.
	}
	p := e.Proposal
	forWorker := e.State == api.Approved || e.stored.Leased() && e.hasEvent(request.AuthorityEnded)
	l.listener(tx, Change{Proposal: p, Previous: e.storedProposal, NeedsRunner: forWorker, Launching: e.launching()})
	topics := []api.Topic{api.TopicInbox, api.RequestTopic(p.ID)}
	asker := socket.Wake{Account: p.Asker.ID, Topics: topics, Request: p.ID}
	owner := socket.Wake{Account: p.Owner.ID, Topics: topics, Request: p.ID}
	owner.Arrived = e.State == api.Pending && e.hasEvent(request.Asked)
	if (forWorker || owner.Arrived) && p.HasWorker() {
		owner.Topics = append(topics, socket.WorkTopic(p.Agent.Connection))
	}
	ended := e.State.Ended() && e.State != e.stored.State || e.justEnded()
	switch self := p.Asker.ID == p.Owner.ID; {
	case !p.HasOwner(): // See saveCandidates.
	case forWorker, ended && self:
		l.sockets.PushAndRepeat(tx, owner)
	case !e.launching():
		l.sockets.Push(tx, owner)
	case !owner.HasNoListeners(tx):
		l.sockets.PushLater(tx, owner)
	}
	switch {
	case p.Asker.ID == p.Owner.ID:
	case ended:
		l.sockets.PushAndRepeat(tx, asker)
	case e.launching(), e.State == api.Approved: // A waiting asker is likely to be subscribing just now.
		l.sockets.PushLater(tx, asker)
	default:
		l.sockets.Push(tx, asker)
	}
}
