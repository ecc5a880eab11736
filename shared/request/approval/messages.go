package approval

import (
	"slices"
	"strings"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/notify/reply"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/ledger"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text"
)

// excerptBytes is enough of a request's text to tell which request is meant.
const excerptBytes = 80

// earlierReplyBytes is how much of the reply that a follow-up answers is shown with it.
const earlierReplyBytes = 600

// These are the options that a message can offer, and the decisions that they stand for.
var (
	approve  = notify.Option{Choice: "approve", Label: "Approve", Word: reply.Approve, Does: "run it", Grants: true}
	readOnly = notify.Option{
		Choice: "read_only", Label: "Read-only", Word: reply.ReadOnly, Does: "run it read-only", Grants: true,
	}
	seeFirst = notify.Option{Choice: "see_first", Label: "See result first", Grants: true}
	dontAsk  = notify.Option{Choice: "dont_ask", Label: "Approve, don't ask", Grants: true}
	decline  = notify.Option{Choice: "decline", Label: "Decline", Word: reply.Decline, Does: "decline", Danger: true}
	stop     = notify.Option{Choice: "stop", Label: "Stop", Word: reply.Halt, Does: "stop it", Danger: true}
	share    = notify.Option{Choice: "share", Label: "Share", Word: reply.Approve, Does: "share it", Grants: true}
	withhold = notify.Option{Choice: "withhold", Label: "Withhold", Word: reply.Decline, Does: "withhold it", Danger: true}

	decisions = map[destination.Choice]api.Decision{
		approve.Choice:  {Decision: api.Approve},
		readOnly.Choice: {Decision: api.ApproveReadOnly},
		seeFirst.Choice: {Decision: api.Approve, Review: true},
		dontAsk.Choice:  {Decision: api.Approve, DontAsk: true},
		decline.Choice:  {Decision: api.Decline},
		share.Choice:    {Decision: api.Approve},
		withhold.Choice: {Decision: api.Decline},
	}
)

// Options implements notify.Presenter.
func (s *Service) Options() []notify.Option {
	return []notify.Option{approve, readOnly, seeFirst, dontAsk, decline, stop, share, withhold}
}

// Apply implements notify.Presenter.
func (s *Service) Apply(
	tx *store.Tx, caller account.Caller, c destination.Capability, choice destination.Choice, note string,
) (err error) {
	id := c.Subject.Request()
	if choice == stop.Choice {
		_, err = s.changeInTx(tx, caller, id, cancelStep)
		return err
	}
	d := decisions[choice]
	d.Version, d.Digest, d.Note = c.Binding.Version, c.Binding.Digest, note
	_, err = s.changeInTx(tx, caller, id, decideStep(d))
	return err
}

// Present implements notify.Presenter.
func (s *Service) Present(tx *store.Tx, v destination.Delivery) *notify.Message {
	e := ledger.Open(tx, v.Subject.Request()).For(tx, v.Account)
	if e != nil && e.Erased && v.Reason == destination.ReasonUpdateCard {
		return &notify.Message{
			Request: e.Proposal.ID, Title: "A deleted request", URL: s.ledger.View(tx, e.Request, v.Account).URL,
		}
	}
	if e == nil || e.Erased || !e.IsParty(v.Account) {
		return nil
	}
	seen := s.ledger.View(tx, e.Request, v.Account)
	m := &notify.Message{
		Request: seen.ID, Status: seen.Status, URL: seen.URL,
		Binding: destination.Binding{Version: e.Version, Digest: e.Digest},
	}
	m.Revision = e.EventCount
	switch v.Reason {
	case destination.ReasonInform:
		if e.OutcomeStamp() != v.Stamp || !e.Received.IsZero() {
			return nil
		}
		presentOutcome(m, seen, destination.TraitsOf(v.Via).ShowsReplies && !e.Relation.Blocked && !e.Revoked)
	case destination.ReasonRespond:
		m.Title = seen.Asker.Name + "'s request" + stageWords(seen)
		m.Options = availableOptions(e.Request, v.Via)
		m.Options = slices.DeleteFunc(m.Options, func(o notify.Option) bool { return o != stop })
		if seen.Note != "" && destination.TraitsOf(v.Via).WrapsLines {
			// The note is repeated back, because a mail program may have wrapped its line and so cut it short.
			m.Facts = []request.Fact{{Name: "Your note", Value: seen.Note}}
		}
	case destination.ReasonReplace: // It has none of the asker's words, so the hourly limit need not count it.
		m.Title = seen.Asker.Name + "'s request" + stageWords(seen)
	case destination.ReasonUpdateCard:
		presentToOwner(tx, m, e.Request, seen, v.Via)
	default:
		// After the decision, only a card is still worth sending, because it can stop the run. But a request that a
		// standing approval let through is news to its owner at any stage.
		canStop := destination.TraitsOf(v.Via).Cards && v.Reason != destination.ReasonRemind && !e.State.Ended()
		late := !e.AwaitsOwner() && seen.Standing == "" && !canStop
		if late || e.AwaitsOwner() && e.Digest != v.Stamp {
			return nil
		}
		m.From = seen.Asker.ID
		presentToOwner(tx, m, e.Request, seen, v.Via)
	}
	return m
}

// stageWords completes a title with where the request stands, and mentions it if the owner lowered its access.
func stageWords(r api.Request) string {
	switch {
	case r.Stage() != string(r.State):
		return ": " + r.Stage()
	case r.Access != r.Asked && !r.State.Ended():
		return " is " + r.Stage() + ", read-only"
	}
	return " is " + r.Stage()
}

// presentToOwner fills in the message that asks the owner to decide, or that shows them the request afterwards.
func presentToOwner(tx *store.Tx, m *notify.Message, r *request.Request, seen api.Request, via api.Via) {
	m.Title, m.Text, m.Options = seen.Asker.Name+" asks you", seen.Text, availableOptions(r, via)
	if seen.Agent != "" {
		m.Title = seen.Asker.Name + " asks your agent " + seen.Agent
	}
	// The message shows the handle, because anyone can take any display name.
	m.Facts = []request.Fact{{Name: "From", Value: "@" + seen.Asker.MarkedHandle()}}
	m.Facts = append(m.Facts, request.OfferFacts(seen)...)
	m.Facts = append(m.Facts, request.SlackFacts(seen.Origin)...)
	if r.State == api.Review {
		presentReview(m, seen, via)
		return
	}
	if earlier := r.Proposal.Earlier; earlier != nil {
		m.Facts = append(m.Facts, request.Fact{Name: "Follows", Value: text.Count(len(earlier.Requests), "earlier turn")})
		if r.State == api.Pending { // Afterwards the card must not keep words that may be deleted.
			m.Facts = append(m.Facts, lastTurnFacts(tx, seen, via)...)
		}
	}
	if seen.Profile != nil {
		m.Facts = append(m.Facts, request.ScopeFacts(seen.Reach(), seen.Access)...)
	}
	m.Facts = append(m.Facts, request.SourceFacts(seen.Source)...)
	m.Facts = append(m.Facts, fileFacts(seen.Inputs)...)
	m.Facts = append(m.Facts, request.ChangeFacts(seen)...)
	if seen.Standing != "" {
		m.Facts = append(m.Facts,
			request.Fact{Name: "Approved", Value: "By your standing approval, which you can revoke in your settings."})
	} else if seen.DontAsk {
		m.Facts = append(m.Facts, request.Fact{
			Name: "Approved", Value: `With "don't ask", so it will not ask again, even to leave a sandbox. ` +
				"What your policy denies stays denied.",
		})
	}
	switch {
	case r.State == api.Pending && seen.Profile == nil:
		m.Status = "You had no agent when this was asked. Reply by hand on its page."
	case r.State == api.Pending && r.Proposal.RaisesAccess():
		m.Status = "This follow-up asks for more access than the last turn had, which only its page can give."
	case r.State == api.Pending && r.Version == 1 && destination.TraitsOf(via).Metered:
		m.Status = "" // A status would only make the text cost more.
	}
}

// lastTurnFacts shows the owner what a follow-up answers. A destination that is never sent a reply gets a link to it.
func lastTurnFacts(tx *store.Tx, seen api.Request, via api.Via) (facts []request.Fact) {
	for _, last := range turns(tx, seen.Owner.ID, []api.RequestID{seen.ReplyTo}) {
		reply := "See " + seen.URL
		if destination.TraitsOf(via).ShowsReviews {
			reply = text.ClipStart(text.Line(last.Reply), earlierReplyBytes)
		}
		facts = append(facts,
			request.Fact{Name: "Last request", Value: excerptFact(last).Value}, request.Fact{Name: "Last reply", Value: reply})
	}
	return facts
}

// presentReview fills in the message that asks the owner to review a reply. The reply is left out of texts, because
// it is long and a carrier has no need to see it.
func presentReview(m *notify.Message, seen api.Request, via api.Via) {
	m.Title, m.Text = "Review the reply to "+seen.Asker.Name, seen.Reply
	m.Facts = append(m.Facts, excerptFact(seen))
	if !destination.TraitsOf(via).ShowsReviews {
		m.Text, m.Options = "", []notify.Option{withhold}
		return
	}
	m.Facts = append(m.Facts, request.ChangeFacts(seen)...)
	m.Facts = append(m.Facts, fileFacts(seen.Files)...)
	if len(seen.Notices) > 0 { // A notice can say that a file seems to hold a secret.
		m.Facts = append(m.Facts, request.Fact{Name: "Before you share", Value: strings.Join(seen.Notices, " ")})
	}
}

// presentOutcome fills in the message that tells the asker how their request ended.
func presentOutcome(m *notify.Message, seen api.Request, withReply bool) {
	m.From, m.Title = seen.Owner.ID, "Your request to "+seen.Owner.Name+stageWords(seen)
	m.Facts = []request.Fact{excerptFact(seen)}
	if seen.Note != "" {
		m.Facts = append(m.Facts, request.Fact{Name: "Their note", Value: seen.Note})
	}
	if withReply {
		m.Facts = append(m.Facts, request.ChangeFacts(seen)...)
		m.Facts = append(m.Facts, fileFacts(seen.Files)...)
		m.Text, m.Markdown = seen.Reply, true
	}
}

// availableOptions returns the options that can succeed now.
func availableOptions(r *request.Request, via api.Via) (offered []notify.Option) {
	switch r.State {
	case api.Review:
		if r.HeldByPause {
			return []notify.Option{stop}
		}
		return []notify.Option{share, withhold}
	case api.Approved, api.Preparing, api.Running:
		return []notify.Option{stop}
	case api.Pending:
		lower := readOnly
		if r.Access == api.ReadOnly {
			lower = lower.AsUnlisted() // It means the same as approving.
		}
		offerDontAsk := destination.TraitsOf(via).Buttons && r.CanSkipPrompts(via)
		for _, o := range []notify.Option{approve, lower, seeFirst, dontAsk, decline} {
			if r.Allows(decisions[o.Choice].Decision, via) && (o != dontAsk || offerDontAsk) {
				offered = append(offered, o)
			}
		}
		return append(offered, stop.AsUnlisted())
	default:
		return nil
	}
}

func excerptFact(r api.Request) request.Fact {
	return request.Fact{Name: "Request", Value: text.Clip(text.Line(r.Text), excerptBytes)}
}

func fileFacts(all []api.File) []request.Fact {
	if len(all) == 0 {
		return nil
	}
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.Name
	}
	return []request.Fact{{Name: text.Count(len(all), "file"), Value: strings.Join(names, ", ")}}
}
