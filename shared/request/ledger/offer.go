package ledger

import (
	"slices"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/notify/socket"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/standing"
	"github.com/errand-relay/errand/shared/store"
)

// This file has what the ledger does for the candidates of an offered request. See request.Offer.

// withdrawEndedOffers is the part of Open that applies blocks, removals and revocations to an offer's candidates.
func withdrawEndedOffers(tx *store.Tx, r *request.Request) {
	for _, c := range r.Proposal.Undecided(r.Head) {
		between := account.GetRelation(tx, r.Proposal.Asker.ID, c.Owner.ID)
		if whyAuthorityEnded(r.Proposal.To(c), r.State, between) != "" {
			r.Withdraw(c.Owner.ID)
		}
	}
}

// For returns the entry as one account may see and change it: a candidate's own copy, or else the entry itself.
// Saving a copy saves its effect on the request.
func (e *Entry) For(tx *store.Tx, id api.AccountID) *Entry {
	if e == nil {
		return nil
	}
	own := e.ForCandidate(id)
	if own == nil {
		return e
	}
	return &Entry{Request: own, Relation: account.GetRelation(tx, own.Proposal.Asker.ID, id), original: e}
}

// IsCopy reports whether the entry is a candidate's copy of an offered request.
func (e *Entry) IsCopy() bool { return e.original != nil }

// offerChanged reports whether a candidate has taken or left the offer in this transaction.
func (e *Entry) offerChanged() bool {
	return e.storedProposal != nil && e.Proposal.Offer != e.storedProposal.Offer
}

// giveToStandingApproval gives a new offer to the first candidate whose standing approval covers it. It passes over
// one whose computer could not start now, if another's could.
func giveToStandingApproval(tx *store.Tx, p *request.Proposal) {
	ready := func(c request.Candidate) bool { return account.PresenceOf(tx, c.Owner.ID, c.Agent.Connection).Ready() }
	candidates := p.Candidates()
	for _, c := range candidates {
		if (ready(c) || !slices.ContainsFunc(candidates, ready)) && standing.Covering(tx, p.To(c)) != "" {
			p.GiveTo(c)
			return
		}
	}
}

// saveCandidates keeps the candidates' inboxes, cards and sockets in step with a change. A request is in a candidate's
// inbox only while they can take it, because a list shows the state of the request itself.
func (l *Ledger) saveCandidates(tx *store.Tx, e *Entry) {
	p := e.Proposal
	if len(e.NewEvents) == 0 {
		return
	}
	subject := destination.RequestSubject(p.ID)
	wake := socket.Wake{Topics: []api.Topic{api.TopicInbox, api.RequestTopic(p.ID)}, Request: p.ID}
	inboxRow := func(c request.Candidate) store.Ref[boxEntry] {
		return store.At[boxEntry](boxPartition(c.Owner.ID, api.BoxWaiting), sortKey(p.Created, p.ID))
	}
	undecided := p.Undecided(e.Head)
	if e.storedProposal == nil {
		for _, c := range undecided {
			inboxRow(c).Put(tx, &boxEntry{Summary: *summary(p.To(c))})
			arrived := wake
			arrived.Account, arrived.Arrived = c.Owner.ID, true
			arrived.Topics = append(slices.Clone(wake.Topics), socket.WorkTopic(c.Agent.Connection))
			l.sockets.Push(tx, arrived)
		}
		if l.askCandidates(tx, e, destination.ReasonAsk) {
			l.remindLater(tx, e)
		}
		return
	}
	changed := e.storedProposal.Undecided(&e.stored.Head)
	if e.Erased { // Every card has the request's text.
		changed = e.storedProposal.Candidates()
	}
	for _, c := range changed {
		stays := slices.ContainsFunc(undecided, func(u request.Candidate) bool { return u.Owner.ID == c.Owner.ID })
		if e.IsOwner(c.Owner.ID) {
			continue
		}
		if !stays {
			inboxRow(c).Delete(tx)
		}
		if p.HasOwner() && !e.Erased {
			l.destinations.ReplaceNotification(tx, c.Owner.ID, subject)
		}
		l.destinations.UpdateCard(tx, c.Owner.ID, subject)
		wake.Account = c.Owner.ID
		l.sockets.Push(tx, wake)
	}
}

// askCandidates notifies each candidate who can still take the request, and reports whether any has a destination.
func (l *Ledger) askCandidates(tx *store.Tx, e *Entry, reason destination.Reason) (sent bool) {
	for _, c := range e.Proposal.Undecided(e.Head) {
		n := destination.Notice{Reason: reason, Subject: destination.RequestSubject(e.Proposal.ID), Stamp: c.Digest}
		sent = l.destinations.Notify(tx, c.Owner.ID, n) || sent
	}
	return sent
}

// deciders returns those who can decide a request that is waiting for a decision.
func deciders(r *request.Request) (ids []api.AccountID) {
	if r.Proposal.HasOwner() {
		return []api.AccountID{r.Proposal.Owner.ID}
	}
	for _, c := range r.Proposal.Undecided(r.Head) {
		ids = append(ids, c.Owner.ID)
	}
	return ids
}
