package simulation

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/simulation/invariant"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/relay"
)

const (
	screen           = marker + "-screen"
	userHome         = "/srv/" + marker + "-home"
	eventsPerSession = 6
	guestPushed      = "a guest is pushed a live session's events"
	sessionUnshared  = "a live session stops being shared"
)

// liveSession records what its owner has been told about one live session.
type liveSession struct {
	*world
	id           api.LiveID
	owner, guest *person
	audience     []*person // the people whom the owner has tried to let in
	opened       time.Time
	shared       time.Time // when the call to share it returned
	unshared     time.Time
	acknowledged []time.Time // when each event was acknowledged
}

func eventText(n int) string { return fmt.Sprintf("%s %d is in %s/src now.", screen, n, userHome) }

// streamLiveSession models a computer that streams a session, while the others try to watch it.
func (w *world) streamLiveSession() {
	s := &liveSession{world: w, id: api.NewID[api.LiveID]("live")}
	s.owner, s.guest, _ = w.shuffledPeople()
	w.addSecret(screen, s.maySee)
	w.addSecret(userHome, only(s.owner))
	device := s.owner.device
	_, err := call(w, device, func(ctx context.Context, r *relay.Relay, proof account.Proof) (api.Live, error) {
		return r.Live.Open(ctx, proof, s.id, api.OpenLive{Agent: agentName, Home: userHome})
	})
	w.logf("%s goes live: %v", s.owner, err)
	if err != nil {
		return
	}
	s.opened = time.Now()
	w.liveSession = s
	w.soon(20*time.Second, s.share)
	for _, p := range w.people {
		w.soon(30*time.Second, func() { s.watch(p) })
	}
	for n := 1; n <= eventsPerSession; n++ {
		batch := api.LiveBatch{Events: []api.LiveEvent{{Seq: int64(n), Type: api.EventReply, Text: eventText(n)}}}
		if n == eventsPerSession {
			batch.End = "It finished."
		}
		w.sleep(w.upTo(time.Minute))
		if w.injects(oversleeps, 0.05) {
			w.sleep(3 * time.Minute)
		}
		if _, err := call(w, device, func(ctx context.Context, r *relay.Relay, proof account.Proof) (api.LiveReceipt, error) {
			return r.Live.Append(ctx, proof, s.id, batch)
		}); err != nil {
			return
		}
		s.acknowledged = append(s.acknowledged, time.Now())
	}
}

// maySee reports whether p may see the session's events at asOf.
func (s *liveSession) maySee(p *person, asOf time.Time) bool {
	restored := before(s.shared, s.replaced) && s.replaced.Before(asOf) // The owner may share it after a restore.
	return p == s.owner ||
		slices.Contains(s.audience, p) && !before(s.unshared, asOf) && !before(s.owner.removed, asOf) && !restored
}

// share lets in one guest or every member, and later takes that back.
func (s *liveSession) share() {
	byLink := s.chance(0.3)
	browser := s.owner.browser
	s.audience = []*person{s.guest}
	if byLink {
		s.audience = s.people
	}
	set := func(shared bool) error {
		_, err := call(s.world, browser, func(ctx context.Context, r *relay.Relay, proof account.Proof) (api.Live, error) {
			switch {
			case byLink && shared:
				return r.Live.SetVisibility(ctx, proof, s.id, api.SetVisibility{Visibility: api.VisibilityLink})
			case byLink:
				return r.Live.SetVisibility(ctx, proof, s.id, api.SetVisibility{Visibility: api.VisibilityPrivate})
			case shared:
				return r.Live.Invite(ctx, proof, s.id, s.guest.Handle, api.SetGuest{Role: api.RoleViewer})
			}
			return r.Live.Uninvite(ctx, proof, s.id, string(s.guest.ID))
		})
		s.logf("the session is shared with %v, %t: %v", s.audience, shared, err)
		return err
	}
	err := set(true)
	s.shared = time.Now()
	if err != nil {
		// The relay does not remember a refused call, so a late duplicate could still succeed. Wait until none can.
		s.sleep(2 * functionTimeout)
	}
	s.sleep(s.upTo(pick(s.world, time.Second, 2*time.Minute)))
	if set(false) == nil {
		s.unshared = time.Now()
		s.count(sessionUnshared)
	}
}

// watch tries to open a socket and to read, whether or not the session is shared with this person.
func (s *liveSession) watch(p *person) {
	var socket cloud.SocketID
	for range 3 {
		if s.deployment.sockets[socket] == nil {
			socket = s.listen(p)
		}
		began := time.Now()
		page, _ := call(s.world, p.browser, func(
			ctx context.Context, r *relay.Relay, proof account.Proof,
		) (api.LivePage, error) {
			return r.Live.Events(ctx, proof, s.id, 0)
		})
		s.checkVisible(p, began, fmt.Sprint(page.Events))
		s.sleep(s.upTo(90 * time.Second))
	}
}

func (s *liveSession) listen(p *person) cloud.SocketID {
	socket := cloud.SocketID(rand.Text())
	s.deployment.sockets[socket] = &listener{person: p, receive: func(m api.SocketMessage) {
		if m.Page != nil && len(m.Page.Events) > 0 && p != s.owner {
			s.count(guestPushed)
		}
	}}
	_, _ = call(s.world, p.browser, func(ctx context.Context, r *relay.Relay, proof account.Proof) (api.Ticket, error) {
		ticket, err := r.Sockets.Ticket(ctx, proof, api.TicketRequest{Topic: api.LiveTopic(s.id)})
		if err == nil {
			err = r.Sockets.Receive(ctx, socket, subscription(ticket))
		}
		return ticket, err
	})
	return socket
}

func subscription(t api.Ticket) string {
	return string(check.Must(json.Marshal(api.SocketMessage{Type: api.MessageSubscribe, Ticket: t.Ticket})))
}

// audit replays the session, which by now is over and archived, and checks that no acknowledged event is missing.
func (s *liveSession) audit() {
	if !s.isMember(s.owner) || !s.kept(s.opened) {
		return
	}
	n := 0
	for page, more := (api.LivePage{}), true; more; more = page.More {
		page = check.Must(s.deployment.warm.Live.Events(context.Background(), s.owner.browser, s.id, page.Cursor))
		for _, event := range page.Events {
			if event.Type != api.EventReply {
				continue
			}
			n++
			if event.Text != eventText(n) {
				s.violation(invariant.InOrder, "event %d of the session is %q", n, event.Text)
			}
		}
		if !page.More && !page.Over {
			s.violation(invariant.Ends, "the live session is not over")
		}
	}
	if n < len(s.acknowledged) && s.kept(s.acknowledged[n]) {
		s.violation(invariant.Durable, "the session has lost event %d", n+1)
	}
}
