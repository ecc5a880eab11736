package destination

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// SubjectKind is a kind of thing that notices are about. Package notify has a Presenter for each.
type SubjectKind string

// SubjectRequest is the kind of subject whose IDs are request IDs.
const SubjectRequest SubjectKind = "request"

// SubjectLiveSession is the kind of subject whose IDs are live session IDs.
const SubjectLiveSession SubjectKind = "live"

// Subject is what a notice is about.
type Subject struct {
	Kind SubjectKind `json:"sort"`
	ID   string      `json:"id"`
}

// RequestSubject returns the subject that stands for a request.
func RequestSubject(id api.RequestID) Subject { return Subject{SubjectRequest, string(id)} }

// Request returns the subject's ID if the subject is a request, or else "".
func (s Subject) Request() api.RequestID {
	if s.Kind != SubjectRequest {
		return ""
	}
	return api.RequestID(s.ID)
}

// Reason says why a notice is sent.
type Reason string

// The reasons for a notice.
const (
	ReasonAsk        Reason = "asking"    // the subject needs the person's decision
	ReasonRemind     Reason = "reminding" // it still needs their decision
	ReasonInform     Reason = "telling"   // there is news that needs no answer
	ReasonRespond    Reason = "answering" // the relay responds to what the person just sent
	ReasonUpdateCard Reason = "showing"   // the subject has changed, so its card is edited
	ReasonReplace    Reason = "replacing" // someone else has decided, so the notification that asked is replaced
)

// Notice is something to tell a person. A notice about a subject holds none of the subject's content. The content is
// read, and the person's right to see it is checked, just before the message is sent.
type Notice struct {
	Reason  Reason  `json:"occasion"`
	Subject Subject `json:"subject,omitzero"`
	// Stamp records the subject's state when the notice was made, such as its digest. The Presenter compares it with
	// the current state, and drops a notice that is out of date.
	Stamp string `json:"stamp,omitempty"`
	// Line, if set, is the whole message, in the relay's own words.
	Line   string `json:"line,omitempty"`
	Urgent bool   `json:"urgent,omitempty"` // it uses the urgent queue, and no hourly limit applies
	// Delay postpones the notice, for news that may soon be out of date.
	Delay time.Duration `json:"-"`

	// A response by email has the Message-ID that it responds to, and the token to keep in its reply address.
	InReplyTo string `json:"in_reply_to,omitempty"`
	Token     Token  `json:"token,omitempty"`
}

// Delivery is a notice on its way to one destination.
type Delivery struct {
	Notice
	ID          string        `json:"id"` // the same in every attempt
	Account     api.AccountID `json:"account"`
	Via         api.Via       `json:"via"`
	Destination ID            `json:"destination"`
}

// EditEffect is the effect that brings a card up to date. Unlike a send, it is safe to repeat, but it is claimed all
// the same. Otherwise a duplicate could mark it done, and an attempt whose stale edit landed last and which then
// failed would never be retried.
var EditEffect = outbox.Kind[Delivery]{Name: "notice.edit", Queue: cloud.ProvidersQueue, Claimed: true}

// SendEffect is the effect that sends a new message to a destination of this kind.
func SendEffect(via api.Via) outbox.Kind[Delivery] {
	return outbox.Kind[Delivery]{Name: "notice." + string(via), Queue: cloud.ProvidersQueue, Claimed: true}
}

// Notify adds a notice for each of a person's enabled destinations to the commit. It reports whether they have any.
func (s *Service) Notify(tx *store.Tx, id api.AccountID, n Notice) (told bool) {
	for _, via := range Vias {
		if d := Peek(tx, id, via); d.Enabled() {
			s.NotifyAt(tx, d, n)
			told = true
		}
	}
	return told
}

// NotifyCheaply is like Notify, but skips metered destinations if the person has a free one that works.
func (s *Service) NotifyCheaply(tx *store.Tx, id api.AccountID, n Notice) {
	hasFree := slices.ContainsFunc(traitsTable, func(t Traits) bool { return !t.Metered && Peek(tx, id, t.Via).Working() })
	for _, traits := range traitsTable {
		if d := Peek(tx, id, traits.Via); d.Enabled() && (!traits.Metered || !hasFree) {
			s.NotifyAt(tx, d, n)
		}
	}
}

// NotifyOnce sends a notice only to the person's cheapest working destination.
func (s *Service) NotifyOnce(tx *store.Tx, id api.AccountID, n Notice) {
	byCost := func(a, b Traits) int { return cmp.Compare(a.Cost, b.Cost) }
	for _, traits := range slices.SortedStableFunc(slices.Values(traitsTable), byCost) {
		if d := Peek(tx, id, traits.Via); d.Working() {
			s.NotifyAt(tx, d, n)
			return
		}
	}
}

// UpdateCard queues an edit of the person's card for a subject, if they have one.
func (s *Service) UpdateCard(tx *store.Tx, id api.AccountID, subject Subject) {
	for _, d := range withCards(tx, id) {
		s.NotifyAt(tx, d, Notice{Reason: ReasonUpdateCard, Subject: subject})
	}
}

// ReplaceNotification tells a person that someone else has decided, wherever that can be done without a sound.
func (s *Service) ReplaceNotification(tx *store.Tx, id api.AccountID, subject Subject) {
	for _, traits := range traitsTable {
		if d := Peek(tx, id, traits.Via); d.Enabled() && traits.Replaces {
			s.NotifyAt(tx, d, Notice{Reason: ReasonReplace, Subject: subject})
		}
	}
}

// ForceEdit is the stamp of an edit that must be made even if the card is believed to be up to date.
const ForceEdit = "doubted"

// ForceUpdateCard is UpdateCard for use after a call with an unknown outcome, which may have left the card stale.
func (s *Service) ForceUpdateCard(tx *store.Tx, id api.AccountID, subject Subject) {
	for _, d := range withCards(tx, id) {
		s.NotifyAt(tx, d, Notice{Reason: ReasonUpdateCard, Subject: subject, Stamp: ForceEdit})
	}
}

// UpdateCardAfter is UpdateCard for a subject that is about to change again, or for a caller that must not wait for
// the queue. The table's stream delivers the edit a fraction of a second after the delay.
func (s *Service) UpdateCardAfter(tx *store.Tx, delay time.Duration, id api.AccountID, subject Subject) {
	for _, d := range withCards(tx, id) {
		edit := EditEffect.With(d.delivery(Notice{Reason: ReasonUpdateCard, Subject: subject}))
		s.outbox.EmitViaStream(tx, tx.Now.Add(delay), edit)
	}
}

// withCards returns the person's destinations that have cards, even those that are turned off.
func withCards(tx *store.Tx, id api.AccountID) (found []*Destination) {
	for _, traits := range traitsTable {
		if d := Peek(tx, id, traits.Via); d != nil && traits.Cards {
			found = append(found, d)
		}
	}
	return found
}

// NotifyAt adds a notice for one destination to the commit.
func (s *Service) NotifyAt(tx *store.Tx, d *Destination, n Notice) {
	kind := SendEffect(d.Via)
	if n.Reason == ReasonUpdateCard {
		kind = EditEffect
	} else if n.Urgent {
		kind.Queue = cloud.JobsQueue
	}
	s.outbox.EmitAt(tx, tx.Now.Add(n.Delay), kind.With(d.delivery(n)))
}

func (d *Destination) delivery(n Notice) Delivery {
	return Delivery{Notice: n, ID: rand.Text(), Account: d.Account, Via: d.Via, Destination: d.ID}
}

// Target returns the delivery's destination, or nil if the delivery may no longer go there. A destination that is
// merely turned off still gets responses to its owner's own actions, and its cards are still updated.
func (v Delivery) Target(tx *store.Tx) *Destination {
	d := Peek(tx, v.Account, v.Via)
	if d == nil || d.ID != v.Destination || d.Stopped != "" {
		return nil
	}
	if d.Off && v.Reason != ReasonRespond && v.Reason != ReasonUpdateCard {
		return nil
	}
	return d
}
