package destination

import (
	"context"
	"time"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

const testsPerHour = 10

// PendingAddress is an address that has been sent a code and is not verified yet.
type PendingAddress struct {
	Address string    `json:"address"`
	Until   time.Time `json:"until"`
	// For a phone number, Challenge names the code that package phone keeps. For an email address, Code and Tries are
	// used instead.
	Challenge api.ChallengeID `json:"challenge,omitempty"`
	Code      string          `json:"code,omitempty"`
	Tries     int             `json:"tries,omitempty"`
}

// SendMailCode is the effect that emails a verification code.
var SendMailCode = outbox.Kind[PendingAddress]{Name: "destination.code", Queue: cloud.JobsQueue, Claimed: true}

// PendingAddressRow holds the address that a person is verifying.
func PendingAddressRow(id api.AccountID, via api.Via) store.Ref[PendingAddress] {
	return store.At[PendingAddress](account.Partition(id), "candidate#"+string(via))
}

// SignInAddress returns the address of this kind that the account proved by signing in, or "".
func SignInAddress(a *account.Account, via api.Via) string {
	if typed := TraitsOf(via).Typed; typed != nil {
		return canonical(via, typed.FromSignIn(a))
	}
	return ""
}

// List describes the caller's destinations.
func (s *Service) List(ctx context.Context, proof account.Proof) (api.Destinations, error) {
	return account.View(ctx, s.store, proof, func(tx *store.Tx, c account.Caller) (api.Destinations, error) {
		all := api.Destinations{Items: []api.Destination{}, Failures: []api.FailedDelivery{}}
		for _, f := range *failuresRow(c.ID).GetOrNew(tx) {
			if Offered(tx, f.Via) {
				all.Failures = append(all.Failures, f)
			}
		}
		for _, via := range Vias {
			if Offered(tx, via) {
				all.Items = append(all.Items, Describe(tx, c, via))
			}
		}
		return all, nil
	})
}

// Describe returns one of the caller's destinations, with only what the caller may see.
func Describe(tx *store.Tx, c account.Caller, via api.Via) api.Destination {
	shown := api.Destination{Via: via}
	d := Peek(tx, c.ID, via)
	if d != nil {
		shown.Address = d.Address
	}
	if via == api.ViaPush {
		shown.Address, shown.PushKey = d.browserLabels(), publicPushKey(tx)
	}
	shown.State, shown.Status = d.state(via, tx.Now)
	if TraitsOf(via).Typed != nil {
		if candidate := PendingAddressRow(c.ID, via).Peek(tx); candidate != nil {
			shown.Verifying = candidate.Address
		}
	}
	if d == nil && shown.Verifying != "" {
		shown.State, shown.Status = api.DestinationVerifying, "Enter the code that was sent to it."
	}
	if c.Via == api.ViaDevice { // Any program on a connected computer could read the addresses.
		shown.Address, shown.Verifying, shown.PushKey = "", "", ""
	} else {
		shown.Known = SignInAddress(c.Account, via)
	}
	return shown
}

var stopWording = map[StopReason]string{
	OptedOut:   "You texted STOP. Text START to the same number to get texts again.",
	Bounced:    "Mail to this address bounced. Turn it on once it works again, or add another.",
	Complained: "A message was reported as spam, so no more are sent. Turn it on to get them again.",
	NoBrowsers: "Your browser was signed out, or its subscription ended. Turn notifications on again in that browser.",
}

// state returns the state of d, which may be nil, and a sentence that explains it.
func (d *Destination) state(via api.Via, now time.Time) (api.DestinationState, string) {
	switch {
	case d == nil:
		return api.DestinationNone, TraitsOf(via).SetUpHint
	case d.Stopped != "":
		return api.DestinationStopped, stopWording[d.Stopped]
	case d.Off:
		return api.DestinationOff, "Nothing is sent here."
	case now.Before(d.Suspended):
		return api.DestinationSuspended, d.suspension()
	case d.Failing:
		return api.DestinationFailing,
			"The last message may not have arrived. Send a test, and tell the relay's operator if that fails too."
	}
	return api.DestinationOn, "Requests arrive here."
}

// Change commits step on the caller's destination, which may be nil, and returns the destination's new description.
func (s *Service) Change(ctx context.Context, proof account.Proof, via api.Via,
	step func(*store.Tx, account.Caller, *Destination) error,
) (api.Destination, error) {
	return account.ActOnce(ctx, s.store, proof, func(tx *store.Tx, c account.Caller) (none api.Destination, _ error) {
		if err := c.RequirePerson("change where approvals arrive"); err != nil {
			return none, err
		}
		if !Offered(tx, via) {
			return none, api.Errorf(api.CodeNotFound,
				"This relay has no such destination. Your settings list those that it has.")
		}
		if err := step(tx, c, Get(tx, c.ID, via)); err != nil {
			return none, err
		}
		return Describe(tx, c, via), nil
	})
}

// changeExisting is Change for a step that needs the destination to exist.
func (s *Service) changeExisting(
	ctx context.Context, proof account.Proof, via api.Via, step func(*store.Tx, *Destination) error,
) (api.Destination, error) {
	return s.Change(ctx, proof, via, func(tx *store.Tx, _ account.Caller, d *Destination) error {
		if d == nil {
			return api.Errorf(api.CodeNotFound, "%s", TraitsOf(via).SetUpHint)
		}
		return step(tx, d)
	})
}

// Enable turns a destination on, and ends a suspension or a stop. There are two exceptions: only a START from the same
// phone ends a texted STOP, and only a new subscription replaces a browser.
func (s *Service) Enable(ctx context.Context, proof account.Proof, via api.Via) (api.Destination, error) {
	return s.changeExisting(ctx, proof, via, func(tx *store.Tx, d *Destination) error {
		if d.Stopped == OptedOut || d.Stopped == NoBrowsers {
			return api.Errorf(api.CodeConflict, "%s", stopWording[d.Stopped])
		}
		if d.Stopped != "" {
			d.SetStopped(tx, "", tx.Now)
		}
		d.Off, d.Suspended = false, time.Time{}
		d.Save(tx)
		return nil
	})
}

// Disable turns a destination off. Its messages cannot be answered until it is on again.
func (s *Service) Disable(ctx context.Context, proof account.Proof, via api.Via) (api.Destination, error) {
	return s.changeExisting(ctx, proof, via, func(tx *store.Tx, d *Destination) error {
		d.Off = true
		d.Save(tx)
		return nil
	})
}

// Remove deletes a destination, and any address that was being verified.
func (s *Service) Remove(ctx context.Context, proof account.Proof, via api.Via) (api.Destination, error) {
	return s.Change(ctx, proof, via, func(tx *store.Tx, c account.Caller, _ *Destination) error {
		Disconnect(tx, c.ID, via)
		PendingAddressRow(c.ID, via).Delete(tx)
		return nil
	})
}

// CancelVerifying forgets the address that was being verified, and keeps the destination that it would have replaced.
func (s *Service) CancelVerifying(ctx context.Context, proof account.Proof, via api.Via) (api.Destination, error) {
	return s.Change(ctx, proof, via, func(tx *store.Tx, c account.Caller, _ *Destination) error {
		PendingAddressRow(c.ID, via).Delete(tx)
		return nil
	})
}

// Test sends the caller a test message. If the message fails to arrive, List shows that.
func (s *Service) Test(ctx context.Context, proof account.Proof, via api.Via) (api.Destination, error) {
	return s.changeExisting(ctx, proof, via, func(tx *store.Tx, d *Destination) error {
		if d.Stopped != "" {
			return api.Errorf(api.CodeConflict, "%s", stopWording[d.Stopped])
		}
		if wait := d.take(tx, "tests", testsPerHour); wait > 0 {
			return api.RateLimited(wait, "You can send %d tests an hour.", testsPerHour)
		}
		const line = "This is the test that you asked for. Messages reach you here."
		s.NotifyAt(tx, d, Notice{Reason: ReasonRespond, Line: line})
		return nil
	})
}

// SetStopped stops a destination, or restarts it if why is empty. at is when the provider says that this happened. It
// reports whether it took effect, which a stale event does not.
func (d *Destination) SetStopped(tx *store.Tx, why StopReason, at time.Time) bool {
	if d.IsStale(at) {
		return false
	}
	d.Stopped, d.SwitchedAt = why, at
	d.Save(tx)
	return true
}
